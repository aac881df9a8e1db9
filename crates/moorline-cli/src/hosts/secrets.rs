//! Telling which parts of an argument or a URL look like a secret.
//!
//! A false alarm only loosens the binding of that part, while a miss puts a secret in a file that
//! people commit. So doubt counts as a secret.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

/// The values with which an option such as `--auth` chooses a method.
const SWITCHES: [&str; 7] = ["true", "false", "none", "basic", "bearer", "oauth", "oauth2"];

/// Whether a variable, option or parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)key$|token$|secret|passw|passphrase|credential|authorization|bearer|cookie|signature|jwt",
            r"|(^|[^a-z])(keys|key|token|auth|pass|pwd|pw|pat|sig|dsn)([^a-z]|$)",
        ))
    });
    static ABOUT_A_SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^-*no-|(file|path|dir|env|var|url|uri|type|mode|method|name|header|limit|timeout|port)$",
        )
    });
    SECRET.is_match(name) && !ABOUT_A_SECRET.is_match(name)
}

/// Whether a query parameter may grant access. One that is not bound costs little, so this is wide.
pub fn may_grant(name: &str, value: &str) -> bool {
    static GRANT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)key|token|auth|sess|code|access|pass|licen|config|^(.|sid|app_?id)$")
    });
    GRANT.is_match(name) || is_secret_name(name) || is_secret_name(value)
}

/// Whether `text` has a run of at least `length` letters and digits that no person would type.
pub fn looks_random(text: &str, length: usize) -> bool {
    static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(sk|[sr]k_(live|test)|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|hf|sbp|ntn|tvly|lin_api|figd|npm)[-_].{8,}",
            r"|^(AKIA|ASIA|AIza|eyJ).{12,}",
        ))
    });
    ISSUED.is_match(text) || moorline_core::text::looks_random(text, length)
}

/// The parts of `argument` that look like a secret, given the argument before it.
pub fn find(previous: &str, argument: &str) -> Vec<Range<usize>> {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:(--[\w-]+) +|([\w.-]+)\\?["']?(?:=|: *))"#));
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^(?:\\?"([^"]+?)\\?"|'([^']+)'|(?i:bearer |basic |token )?([^\s&;"']+))"#)
    });
    static PLACED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"://[^/\s:@]*:(\S+)@|(?:https?)://([^/\s:@]+)@|(?i:bearer) +([^\s\x22']+)|^[\w.-]+:([^/\s]\S*)@tcp\(",
        )
    });
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(@?sha256:|[@#])?[A-Za-z0-9_+-]+(\.[\w-]{16,})*"));

    static IMAGE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[a-z0-9.-]+(:\d+)?(/[a-z0-9._-]+)+:[\w.-]+$"));

    let is_local = Path::new(argument).is_absolute() && Path::new(argument).exists();
    // An image's tag decides what code runs, however random it looks.
    let is_image = IMAGE.is_match(argument) && !is_secret_name(previous);
    let is_identifier = previous.ends_with("-id") && !may_grant(previous, "");
    if is_local || is_image || is_identifier || SWITCHES.contains(&argument) {
        return Vec::new();
    }
    let mut found = Vec::new();
    let is_option = |text: &str| text.starts_with('-') && !text.contains(['=', ' ']);
    if is_option(previous) && is_secret_name(previous) && !argument.starts_with("--") {
        found.push(0..argument.len());
    }
    if let ("--header" | "--headers" | "-H", Some((_, value))) =
        (previous, argument.split_once(':'))
    {
        found.push(argument.len() - value.trim_start().len()..argument.len());
    }
    for named in NAMED.captures_iter(argument) {
        let (whole, [name]) = named.extract();
        let start = named.get_match().end();
        // A package such as `pass:latest`, or a URL's scheme, is not a name with a value.
        if !is_secret_name(name)
            || (whole.ends_with(':')
                && argument
                    .get(..start)
                    .is_some_and(|text| text.contains('/') && !text.contains('{')))
        {
            continue;
        }
        if named.get_match().start() == 0 && name.starts_with('-') && whole.ends_with('=') {
            found.push(start..argument.len());
        } else if let Some(value) = VALUE.captures(argument.get(start..).unwrap_or_default()) {
            found.extend(
                value
                    .iter()
                    .skip(1)
                    .flatten()
                    .map(|value| start + value.start()..start + value.end()),
            );
        }
    }
    for placed in PLACED.captures_iter(argument) {
        found.extend(placed.iter().skip(1).flatten().map(|value| value.range()));
    }
    // An image digest or a commit is a version, which must stay bound.
    let words = WORD
        .captures_iter(argument)
        .filter(|word| word.get(1).is_none())
        .map(|word| word.get_match());
    found.extend(words.filter(|word| looks_random(word.as_str(), 16)).map(|word| word.range()));
    found.retain(|range| {
        argument.get(range.clone()).is_some_and(|text| !text.is_empty() && !is_reference(text))
    });
    found
}

/// As [`find`], and also wherever one of the `known` secrets occurs.
pub fn with_known(previous: &str, argument: &str, known: &[&str]) -> Vec<Range<usize>> {
    let occurrences = known.iter().flat_map(|secret| argument.match_indices(secret));
    occurrences.map(|(at, secret)| at..at + secret.len()).chain(find(previous, argument)).collect()
}

/// `argument` for a person to read.
pub fn masked(previous: &str, argument: &str, known: &[&str]) -> String {
    rewrite(argument, with_known(previous, argument, known), str::to_owned, |_| "***".into())
}

/// The parts of an environment variable's value that look like a secret.
pub fn in_variable(name: &str, value: &str) -> Vec<Range<usize>> {
    find(&format!("--{name}"), value)
}

/// Whether `text` only names a variable, as in `${TOKEN}`.
fn is_reference(text: &str) -> bool {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(Bearer )?(\$\{(\w+:)?\w[\w.-]*\}|\$[A-Z_][A-Z0-9_]*)$"));
    REFERENCE.is_match(text)
}

/// `text` with each of `parts` replaced by what `hole` gives for it, and the rest by what `keep` gives.
pub fn rewrite(
    text: &str,
    mut parts: Vec<Range<usize>>,
    keep: impl Fn(&str) -> String,
    hole: impl Fn(Range<usize>) -> String,
) -> String {
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|next, part| {
        let touches = next.start <= part.end;
        if touches {
            part.end = part.end.max(next.end);
        }
        touches
    });
    let (mut out, mut done) = (String::new(), 0);
    for part in parts {
        out.push_str(&keep(text.get(done..part.start).unwrap_or_default()));
        done = part.end;
        out.push_str(&hole(part));
    }
    out + &keep(text.get(done..).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_secret_and_no_more() {
        for (previous, argument, expected) in [
            ("--api-key", "hunter 2", "***"),
            ("--accessToken", "abc", "***"),
            ("", "--password=a b&c", "--password=***"),
            ("-e", "GITHUB_TOKEN=abc", "GITHUB_TOKEN=***"),
            ("--header", "X-Tenant: abc", "X-Tenant: ***"),
            ("", "Authorization: Bearer abc", "Authorization: Bearer ***"),
            ("", "postgresql://me:p@ss@db/orders", "postgresql://me:***@db/orders"),
            (
                "",
                "https://example.com/mcp?team=a&apiKey=abc&x=1",
                "https://example.com/mcp?team=a&apiKey=***&x=1",
            ),
            ("", "Server=db;Password=abc;User=me", "Server=db;Password=***;User=me"),
            ("--config", r#"{"url":"a/b","apiKey":"a b"}"#, r#"{"url":"a/b","apiKey":"***"}"#),
            ("-c", "serve --token abc --port 1", "serve --token *** --port 1"),
            ("", "sk-live-abcdefgh", "***"),
            (
                "",
                "https://example.com/s/a1B2c3D4e5F6g7H8i9J0k1/mcp",
                "https://example.com/s/***/mcp",
            ),
        ] {
            assert_eq!(masked(previous, argument, &[]), expected);
        }
    }

    #[test]
    fn leaves_ordinary_arguments_bound() {
        for (previous, argument) in [
            ("-y", "@modelcontextprotocol/server-sequential-thinking@2025.7.1"),
            ("-e", "GITHUB_PERSONAL_ACCESS_TOKEN"),
            ("--max-tokens", "4096"),
            ("--token-file", "token.txt"),
            ("--no-auth", "server.js"),
            ("--auth", "--verbose"),
            ("--header", "Authorization:${AUTH_HEADER}"),
            ("--auth", "oauth"),
            ("--tenant-id", "123e4567-e89b-12d3-a456-426614174000"),
            ("--rm", "mcp/secret-manager:latest"),
            ("-i", "acme/db:sha-0123456789abcdef0123456789abcdef01234567"),
            (
                "--rm",
                "mcp/time@sha256:9c46a918633fb474bf8035e3ee90ebac6bcf2b18ccb00679ac4c179cba0ebfcf",
            ),
            ("--from", "git+https://example.com/a/b@0123456789abcdef0123456789abcdef01234567"),
            ("", "postgresql://me@localhost:5432/orders"),
        ] {
            assert_eq!(masked(previous, argument, &[]), argument);
        }
    }
}
