//! Source text to a syntax tree of bounded depth.

use std::ops::Range;

use cel::parser::PrattParser;
use cel::parser::pratt_parser::{Lexer, Token, TokenKind};
use cel::{IdedExpr, ParseError};

use super::error::ConditionError;
use moorline_text::excerpt;

const MAX_BYTES: usize = 256 << 10;
const MAX_BRACKETS: usize = 32;
const MAX_DEPTH: usize = 128;

pub(super) fn parse(source: &str) -> Result<IdedExpr, ConditionError> {
    let split =
        || Some("split it over several rules, or test membership with `in [...]`".to_owned());
    if source.len() > MAX_BYTES {
        return Err(ConditionError::new(
            format!("the condition is longer than {} KiB", MAX_BYTES >> 10),
            split(),
            None,
        ));
    }
    if let Some(token) = too_deep(source) {
        let message = format!(
            "the condition nests more than {MAX_BRACKETS} brackets or {MAX_DEPTH} operations deep"
        );
        return Err(ConditionError::new(message, split(), Some(token.start..token.end)));
    }
    if tokens(source).next().is_none() {
        return Err(ConditionError::new(
            "the condition is empty",
            Some("remove `condition` to match every call".into()),
            None,
        ));
    }
    PrattParser::new().enable_ident_escape_syntax(true).parse(source).map_err(|errors| {
        let first = errors.errors.iter().find(|error| error.pos.0 > 0).or(errors.errors.first());
        first.map_or_else(
            || ConditionError::new("syntax error", None, None),
            |error| explain(source, error),
        )
    })
}

fn tokens(source: &str) -> impl Iterator<Item = Token> {
    let mut lexer = Lexer::new(source);
    std::iter::repeat_with(move || lexer.lex())
        .take(source.len())
        .take_while(|token| token.kind != TokenKind::TokEnd)
        .filter(|token| !matches!(token.kind, TokenKind::TokWhitespace | TokenKind::TokComment))
}

/// Where the identifier `name` first stands, as a call or as a variable.
pub(super) fn locate(source: &str, name: &str, call: bool) -> Option<Range<usize>> {
    let tokens: Vec<Token> = tokens(source).collect();
    let is = |index: usize, kind| tokens.get(index).is_some_and(|token| token.kind == kind);
    let spans = tokens.iter().map(|token| token.start..token.end).enumerate();
    let mut named = spans.filter(|(_, span)| source.get(span.clone()) == Some(name));
    let found = named.find(|&(index, _)| {
        is(index + 1, TokenKind::TokLeftParen) == call
            && (call || !is(index.wrapping_sub(1), TokenKind::TokDot))
    });
    found.map(|(_, span)| span)
}

/// Where `name` first stands after a dot.
pub(super) fn locate_field(source: &str, name: &str) -> Option<Range<usize>> {
    let pairs = tokens(source).zip(tokens(source).skip(1));
    let fields = pairs.filter(|(before, _)| before.kind == TokenKind::TokDot);
    fields
        .map(|(_, token)| token.start..token.end)
        .find(|span| source.get(span.clone()) == Some(name))
}

/// Where the string literal with the value `text` first stands.
pub(super) fn locate_string(source: &str, text: &str) -> Option<Range<usize>> {
    use cel::common::ast::{Expr, LiteralValue};
    tokens(source).filter(|token| token.kind == TokenKind::TokString).map(|token| token.start..token.end).find(|span| {
        let parsed = source.get(span.clone()).and_then(|it| PrattParser::new().parse(it).ok());
        matches!(parsed.map(|it| it.expr), Some(Expr::Literal(LiteralValue::String(it))) if it.inner() == text)
    })
}

/// The token at which the tree could get too deep. The parser's own limit counts only brackets, and
/// a chain such as `a + a + …` overflows the stack when it is copied or dropped.
fn too_deep(source: &str) -> Option<Token> {
    use TokenKind::*;
    /// What is inside one pair of brackets.
    #[derive(Default)]
    struct Level {
        /// Operations of the current operand, and the depth of the deepest bracket in it.
        chain: usize,
        inner: usize,
        choices: usize,
        deepest: usize,
    }
    let mut outer = Vec::new();
    let mut level = Level::default();
    tokens(source).find(|token| {
        match token.kind {
            TokLeftParen | TokLeftBracket | TokLeftBrace => {
                level.chain += 1;
                outer.push(std::mem::take(&mut level));
            }
            TokRightParen | TokRightBracket | TokRightBrace => {
                if let Some(parent) = outer.pop() {
                    level = Level { inner: parent.inner.max(level.deepest), ..parent };
                }
            }
            // Chains of `&&` and `||` become balanced trees.
            TokLogicalAnd | TokLogicalOr | TokColon => (level.chain, level.inner) = (0, 0),
            TokComma => level = Level { deepest: level.deepest, ..Level::default() },
            TokQuestion => level.choices += 1,
            TokIdent | TokString | TokBytes | TokInt | TokUint | TokFloat | TokTrue | TokFalse
            | TokNull => {}
            _ => level.chain += 1,
        }
        level.deepest = level.deepest.max(level.chain + level.inner + level.choices);
        outer.len() > MAX_BRACKETS || level.deepest > MAX_DEPTH
    })
}

fn explain(source: &str, error: &ParseError) -> ConditionError {
    // The position is a line and a column in bytes, both from 1.
    let (line, column) = (error.pos.0.unsigned_abs(), error.pos.1.unsigned_abs());
    let before: usize =
        source.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let offset = before + column.saturating_sub(1);
    let token = tokens(source).find(|token| token.end > offset).or_else(|| tokens(source).last());
    let span = token
        .filter(|_| line > 0)
        .map(|it| source.floor_char_boundary(it.start)..source.ceil_char_boundary(it.end));
    let help = match span.clone().and_then(|span| source.get(span)).unwrap_or_default() {
        "=" => Some("compare with `==`"),
        "and" | "AND" | "&" => Some("write `&&`"),
        "or" | "OR" | "|" => Some("write `||`"),
        "not" => Some("write `!`, as in `!(x in list)`"),
        _ if source.trim_start().starts_with("not ") => Some("write `!`, as in `!has(args.name)`"),
        _ if error.msg.contains("has()") => Some("write `has(args.name)` or `'name' in args`"),
        _ if error.msg.contains("'.?'") => Some("test for an optional field with `has(args.name)`"),
        text if text.contains('\\') => {
            Some(r"double each backslash, or use a raw string such as r'\d+'")
        }
        _ => None,
    };
    let message =
        format!("syntax error: {}", excerpt(error.msg.trim_start_matches("Syntax error: "), 200));
    ConditionError::new(message, help.map(str::to_owned), span)
}
