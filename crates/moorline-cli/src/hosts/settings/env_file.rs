//! Files of variables, such as `.env`.

use std::sync::LazyLock;

use regex::Regex;

use crate::hosts::text::pattern;

/// The variables in `text`, from lines such as `KEY=value`, `KEY: value` and `export KEY="a # b" # why`.
/// Hosts expand nothing in them.
pub fn parse(text: &str) -> Vec<(String, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x) ^ [\u{feff}\s]* (?:export\s+)? ([\w.-]+) \s* [=:]
               ( (?: "(?:\\"|[^"])*"? | '(?:\\'|[^'])*'? | `(?:\\`|[^`])*`? | [^\#"'`] )* )"#,
        )
    });
    let lines = text.split(['\r', '\n']).filter_map(|line| Some(LINE.captures(line)?.extract().1));
    lines.map(|[name, value]| (name.to_owned(), unquoted(value.trim()))).collect()
}

fn unquoted(value: &str) -> String {
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    match within('"') {
        Some(text) => text.replace(r"\n", "\n").replace(r"\r", "\r"),
        None => within('\'').or(within('`')).unwrap_or(value).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_lines_as_hosts_do() {
        for (line, value) in [
            ("\u{feff}export K = v # why", "v"),
            ("K: http://a/b", "http://a/b"),
            (r#"K="a # b\n" # why"#, "a # b\n"),
            (r"K='a\n'", r"a\n"),
            ("K=`a 'b'`", "a 'b'"),
            (r#"K="a \" # b""#, r#"a \" # b"#),
            (r#"K={"a": "#, r#"{"a":"#),
            ("# J=x\r\nK=", ""),
        ] {
            assert_eq!(super::parse(line), [("K".to_owned(), value.to_owned())], "{line}");
        }
    }
}
