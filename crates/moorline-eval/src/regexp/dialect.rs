//! Rewrites the patterns of RE2, JavaScript and Python in Rust's syntax.
//!
//! Each pattern is written twice. The plain form has ordinary groups in place of lookarounds and
//! backreferences. The backtracking form keeps them, and is used only if there are any.

const MAX_NESTED: usize = 32;

/// Always holds, and reads the text. `fancy-regex` hands the end of a pattern or a lookahead to a
/// faster engine, where one read could scan all the text. It does not if they end with this.
const CHECKPOINT: &str = r"(?>\b{start-half}|)";

/// ASCII's `\b` and `\B`, which `fancy-regex` has no syntax for.
const BOUNDARY: &str = "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))";
const NO_BOUNDARY: &str = "(?:(?<=[0-9A-Za-z_])(?=[0-9A-Za-z_])|(?<![0-9A-Za-z_])(?![0-9A-Za-z_]))";

pub(super) struct Translation {
    pub plain: String,
    pub backtracking: Option<Backtracking>,
    /// The steps that it will take to work out the Unicode classes.
    pub cost: usize,
}

/// A pattern in the syntax of `fancy-regex`.
#[derive(Debug, Default)]
pub(super) struct Backtracking {
    pub text: String,
    pub has_backreference: bool,
    /// A lookbehind has a repetition, so it may scan back to the start of the text.
    pub has_variable_lookbehind: bool,
}

pub(super) fn translate(source: &str) -> Result<Translation, String> {
    let mut it = Translator { rest: source, ..Translator::default() };
    it.write_both("", "(?:");
    it.sequence(0)?;
    it.write_both("", &format!("){CHECKPOINT}"));
    if it.highest_reference > it.names.len() {
        return Err("a backreference names a group that does not exist".to_owned());
    }
    // To ignore case, the parser visits every character of a class.
    let cost = it.wide_classes.saturating_mul(if it.ignores_case { 100_000 } else { 500 });
    let backtracks = it.has_lookaround || it.backtracking.has_backreference;
    Ok(Translation { plain: it.plain, backtracking: backtracks.then_some(it.backtracking), cost })
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    plain: String,
    backtracking: Backtracking,
    has_lookaround: bool,
    /// The name of each capturing group, or nothing.
    names: Vec<&'a str>,
    highest_reference: usize,
    wide_classes: usize,
    ignores_case: bool,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text up to `end`, and `end`.
    fn until(&mut self, end: &str) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn write(&mut self, text: &str) {
        self.write_both(text, text);
    }

    fn write_both(&mut self, plain: &str, backtracking: &str) {
        self.plain.push_str(plain);
        self.backtracking.text.push_str(backtracking);
    }

    fn push(&mut self, c: char) {
        self.write(c.encode_utf8(&mut [0; 4]));
    }

    fn literal(&mut self, c: char) {
        self.write(&format!("\\x{{{:x}}}", u32::from(c)));
    }

    /// Translates up to the end of the current group.
    fn sequence(&mut self, depth: usize) -> Result<(), String> {
        while let Some(c) = self.next() {
            match c {
                ')' if depth > 0 => return Ok(()),
                '(' if depth == MAX_NESTED => {
                    return Err(format!("groups nest more than {MAX_NESTED} deep"));
                }
                '(' => self.group(depth + 1)?,
                ')' => return Err("unopened group".to_owned()),
                '[' => self.class(),
                '\\' => self.escape(false),
                '{' => self.braces(),
                _ => self.push(c),
            }
        }
        if depth > 0 { Err("unclosed group".to_owned()) } else { Ok(()) }
    }

    fn group(&mut self, depth: usize) -> Result<(), String> {
        if let Some(kind) = ["?=", "?!", "?<=", "?<!"].into_iter().find(|kind| self.eat(kind)) {
            return self.lookaround(kind, depth);
        }
        if self.eat("?P=") {
            self.named_reference(")");
            return Ok(());
        }
        let name = (self.eat("?P<") || self.eat("?<")).then(|| self.until(">"));
        if name.is_none() && self.eat("?") {
            let end = self.rest.chars().find(|c| !c.is_ascii_alphabetic() && *c != '-');
            let set = match end {
                Some(':') => self.until(":"),
                Some(')') => self.until(")"),
                // An atomic group is read as a plain one, which matches no less.
                _ if self.eat(">") => "",
                _ => return Err("unrecognized group".to_owned()),
            };
            self.ignores_case |= set.contains('i');
            if end == Some(')') {
                self.write(&format!("(?{set})"));
                return Ok(());
            }
            self.write(&format!("(?{set}:"));
        } else {
            self.names.push(name.unwrap_or_default());
            self.write("(");
        }
        self.sequence(depth)?;
        self.write(")");
        Ok(())
    }

    fn lookaround(&mut self, kind: &str, depth: usize) -> Result<(), String> {
        self.has_lookaround = true;
        if kind.contains('<') {
            let start = self.plain.len();
            self.write_both("(", &format!("(?:{CHECKPOINT}({kind}"));
            self.sequence(depth)?;
            self.write_both(")", "))");
            let inside = self.plain.get(start..).unwrap_or_default();
            self.backtracking.has_variable_lookbehind |= inside.contains(['*', '+', ',']);
        } else {
            // The outer group lets a quantifier follow, as JavaScript allows.
            self.write_both("(", &format!("(?>({kind}(?:"));
            self.sequence(depth)?;
            self.write_both(")", &format!("){CHECKPOINT}))"));
        }
        Ok(())
    }

    /// Braces that hold no counts are literal. Python may leave the lower count out.
    fn braces(&mut self) {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        if !after.starts_with('}') || after.len() == self.rest.len() {
            return self.literal('{');
        }
        self.write(if self.rest.starts_with(',') { "{0" } else { "{" });
    }

    fn class(&mut self) {
        // JavaScript's "any character". Elsewhere a `]` that comes first is literal.
        if self
            .rest
            .strip_prefix("^]")
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['*', '+', '?', '{', ')', '$']))
        {
            self.eat("^]");
            return self.write("(?s:.)");
        }
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.write(opening);
        let is_set = |text: &str| {
            matches!(
                text.as_bytes(),
                [b'\\', b'd' | b'D' | b'w' | b'W' | b's' | b'S' | b'p' | b'P', ..]
            )
        };
        let (mut first, mut may_start_range, mut in_range) = (true, false, false);
        loop {
            let set = is_set(self.rest);
            let Some(c) = self.next() else { return };
            match c {
                ']' if !first => return self.write("]"),
                '-' if may_start_range && !self.rest.starts_with(']') && !is_set(self.rest) => {
                    self.write("-");
                    (may_start_range, in_range) = (false, true);
                    continue;
                }
                '[' if self.rest.strip_prefix(':').is_some_and(|it| {
                    it.trim_start_matches(char::is_alphabetic).starts_with(":]")
                }) =>
                {
                    let name = self.until("]");
                    self.write(&format!("[{name}]"));
                }
                '\\' => self.escape(true),
                // Rust alone reads these as nested classes and set operations.
                '[' | ']' | '-' | '&' | '~' => self.literal(c),
                _ => self.push(c),
            }
            let wide_range = in_range && (c == '\\' || c > '\u{7ff}');
            self.wide_classes +=
                usize::from(set && !self.plain.ends_with(['9', '_', 's']) || wide_range);
            (first, may_start_range, in_range) = (false, !set && !in_range, false);
        }
    }

    fn escape(&mut self, in_class: bool) {
        let Some(c) = self.next() else { return self.write("\\") };
        match c {
            // These are ASCII in RE2 and JavaScript, and Unicode in Rust.
            'd' => self.write(if in_class { "0-9" } else { "[0-9]" }),
            'w' => self.write(if in_class { "0-9A-Za-z_" } else { "[0-9A-Za-z_]" }),
            'D' => self.write("[^0-9]"),
            'W' => self.write("[^0-9A-Za-z_]"),
            'b' if in_class => self.literal('\u{8}'),
            'b' => self.write_both(r"(?-u:\b)", BOUNDARY),
            'B' => self.write_both(r"(?-u:\B)", NO_BOUNDARY),
            'Z' => self.write("\\z"),
            'Q' => self.until("\\E").chars().for_each(|c| self.literal(c)),
            'k' if self.eat("<") => self.named_reference(">"),
            '1'..='9' if !in_class => self.reference(c as usize - '0' as usize),
            '0'..='7' => {
                let code = (0..2).fold(c as u32 - '0' as u32, |code, _| {
                    self.digits(1, 8).map_or(code, |it| code * 8 + it)
                });
                self.literal(char::from_u32(code).unwrap_or_default());
            }
            'c' if self.rest.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                let letter = self.next().unwrap_or_default();
                self.literal(char::from(letter as u8 % 32));
            }
            'p' | 'P' | 'x' | 'u' if self.eat("{") => {
                self.wide_classes += usize::from(matches!(c, 'p' | 'P'));
                let inside = self.until("}");
                self.write(&format!("\\{c}{{{inside}}}"));
            }
            'x' | 'u' => {
                let mut code = self.digits(if c == 'x' { 2 } else { 4 }, 16);
                if let Some(high @ 0xd800..0xdc00) = code
                    && self.eat("\\u")
                {
                    code = self
                        .digits(4, 16)
                        .map(|low| 0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff));
                }
                self.write(&format!(
                    "\\x{{{}}}",
                    code.map(|code| format!("{code:x}")).unwrap_or_default()
                ));
            }
            _ if c.is_ascii_alphanumeric() => {
                self.wide_classes += usize::from(matches!(c, 'p' | 'P'));
                self.write(&format!("\\{c}"));
            }
            _ => self.literal(c),
        }
    }

    fn digits(&mut self, count: usize, radix: u32) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        let number = u32::from_str_radix(digits, radix).ok()?;
        self.rest = rest;
        Some(number)
    }

    fn named_reference(&mut self, end: &str) {
        let name = self.until(end);
        self.reference(
            self.names
                .iter()
                .take(100)
                .position(|it| *it == name)
                .map_or(usize::MAX, |index| index + 1),
        );
    }

    fn reference(&mut self, number: usize) {
        self.highest_reference = self.highest_reference.max(number);
        self.backtracking.has_backreference = true;
        // A group that has not matched is empty, as in JavaScript.
        self.write_both("()", &format!(r"(?:(?({number})\{number}))"));
    }
}
