//! What a statement's words show without a grammar.
//!
//! This judges the readings that the parser does not understand. It also covers for a parser that
//! is more lenient than a database, and takes `SELECT 1into t` for a query.

use super::split::Token;

/// Only these can turn a statement that starts as a query into a write. `UPDATE` also locks rows.
const WRITES: [&str; 3] = ["insert", "update", "delete"];

/// `SELECT … INTO`, and the table hints of SQL Server that take locks.
const NEVER: [&str; 6] = ["into", "updlock", "xlock", "holdlock", "tablock", "tablockx"];

/// Built-in functions that are known to write, to lock or to run other SQL. A `*` ends a prefix.
const FUNCTIONS: &str = "nextval setval set_config pg_advisory_* pg_try_advisory_* \
    pg_terminate_backend pg_cancel_backend pg_reload_conf pg_notify lo_import lo_export lo_unlink \
    lo_create lo_put lo_from_bytea dblink dblink_exec query_to_xml* get_lock load_extension writefile \
    exec execute";

/// The pragmas of SQLite that describe the schema. Most others can set something.
const DESCRIBING_PRAGMAS: &str = "table_info table_xinfo table_list index_info index_xinfo \
    index_list foreign_key_list database_list";

fn without_spaces<'a>(statement: &[Token<'a>]) -> Vec<Token<'a>> {
    statement.iter().copied().filter(|token| *token != Token::Space).collect()
}

/// Whether the statement has a word that writes or locks, outside strings and comments.
pub(super) fn may_write(statement: &[Token<'_>]) -> bool {
    let tokens = without_spaces(statement);
    if tokens.windows(4).any(sets_variable) {
        return true;
    }
    let mut brackets = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).and_then(|index| tokens.get(index));
        let is_call = tokens.get(index + 1) == Some(&Token::Symbol('('));
        match token {
            Token::Executable => return true,
            Token::Symbol(open @ ('(' | '[')) => brackets.push(*open),
            Token::Symbol(')' | ']') => drop(brackets.pop()),
            // `[last update]` is a name, or else an index, which cannot hold a statement.
            Token::Word(_) if brackets.last() == Some(&'[') && !is_call => {}
            Token::Word(word) if is_call && is_listed(word, FUNCTIONS) => return true,
            // MySQL's function for strings.
            Token::Word(_) if is_call && is_one_of(Some(token), &["insert"]) => {}
            Token::Word(_) => {
                let is_name = before == Some(&Token::Symbol('.')) || is_one_of(before, &["as"]);
                let locks =
                    is_one_of(Some(token), &["share"]) && is_one_of(before, &["for", "key", "in"]);
                if locks
                    || is_one_of(Some(token), &NEVER)
                    || (is_one_of(Some(token), &WRITES) && !is_name)
                {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

/// MySQL's `@name := value`.
fn sets_variable(tokens: &[Token<'_>]) -> bool {
    matches!(tokens, [Token::Symbol('@'), _, Token::Symbol(':'), Token::Symbol('=')])
}

/// Whether the statement starts as only a query or a write with `WITH` does.
pub(super) fn starts_query(statement: &[Token<'_>]) -> bool {
    let first = statement.iter().find(|token| !matches!(token, Token::Space | Token::Symbol('(')));
    is_one_of(first, &["select", "with", "values", "table"])
}

/// Whether the statement is like `PRAGMA table_info(users)`, which the parser does not know.
pub(super) fn is_describing_pragma(statement: &[Token<'_>]) -> bool {
    use Token::{Quoted, Symbol, Word};
    let tokens = without_spaces(statement);
    let (name, operand) = match tokens.as_slice() {
        [_, Word(_), Symbol('.'), Word(name), rest @ ..] | [_, Word(name), rest @ ..] => {
            (name, rest)
        }
        _ => return false,
    };
    is_one_of(tokens.first(), &["pragma"])
        && is_listed(name, DESCRIBING_PRAGMAS)
        && matches!(operand, [] | [Symbol('('), Word(_) | Quoted(_), Symbol(')')])
}

/// A keyword may follow a number or a parameter without a space, as in `1into` and `$1into`.
fn is_one_of(token: Option<&Token<'_>>, keywords: &[&str]) -> bool {
    let Some(Token::Word(word)) = token else { return false };
    let follows_number = word.trim_start_matches('$').starts_with(|c: char| c.is_ascii_digit());
    keywords.iter().any(|keyword| {
        let start = if follows_number { word.len().saturating_sub(keyword.len()) } else { 0 };
        word.get(start..).is_some_and(|end| end.eq_ignore_ascii_case(keyword))
    })
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|name| match name.strip_suffix('*') {
        Some(prefix) => word.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix)),
        None => word.eq_ignore_ascii_case(name),
    })
}
