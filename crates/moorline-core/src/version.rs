//! Version ranges, over the PEP 440 and semver versions that servers report.

use std::fmt;

use pep440_rs::{Operator, VersionSpecifier};

use crate::text::quote;

const EXAMPLES: &str =
    "write a range such as `>=1.2.0, <2.0.0`, `^1.2`, `~=1.2`, `==1.*` or `1.2.3`";

/// Longer spellings stand before their prefixes.
const OPERATORS: [&str; 11] = ["===", "==", "!=", "~=", ">=", "<=", ">", "<", "=", "^", "~"];

/// The versions that a policy accepts from a server: clauses that must all hold.
#[derive(Clone, Debug)]
pub struct VersionRange {
    source: String,
    clauses: Vec<Clause>,
}

impl VersionRange {
    /// Reads a range. The error says how to fix it.
    pub fn parse(source: &str) -> Result<Self, String> {
        let mut clauses = Vec::new();
        let parts: Vec<&str> =
            source.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
        if parts.is_empty() {
            return Err(format!("the range is empty: {EXAMPLES}"));
        }
        for part in parts {
            clauses.extend(
                Clause::parse(part)
                    .ok_or_else(|| format!("cannot read {}: {}", quote(part), fix(part)))?,
            );
        }
        Ok(Self { source: source.to_owned(), clauses })
    }

    /// Whether the version that a server reports is in the range. One that cannot be read is not.
    pub fn allows(&self, reported: &str) -> bool {
        let reported = reported.trim();
        let version = Version::parse(reported);
        self.clauses.iter().all(|clause| match clause {
            Clause::Text(text) => text.eq_ignore_ascii_case(reported),
            Clause::Any => version.is_some(),
            Clause::Compare(specifier, bound) => {
                version.as_ref().is_some_and(|it| it.meets(specifier, bound.as_ref()))
            }
        })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn fix(part: &str) -> &'static str {
    if part.contains("||") {
        "`||` is not supported; write one range, and leave versions out of it with `!=`"
    } else if part
        .split_whitespace()
        .filter(|word| word.contains(|c: char| c.is_ascii_digit()))
        .count()
        > 1
    {
        "separate the bounds with a comma, as in `>=1.2.0, <2.0.0`"
    } else {
        EXAMPLES
    }
}

#[derive(Clone, Debug)]
enum Clause {
    Any,
    /// PEP 440's `===`, for a version that follows no scheme.
    Text(String),
    Compare(VersionSpecifier, Option<Version>),
}

impl Clause {
    fn parse(part: &str) -> Option<Vec<Self>> {
        let operator =
            OPERATORS.into_iter().find(|operator| part.starts_with(operator)).unwrap_or("");
        let text = part.strip_prefix(operator)?.trim_start();
        if text.is_empty() || text.contains(char::is_whitespace) {
            return None;
        }
        match operator {
            "" if text == "*" => Some(vec![Self::Any]),
            "===" => Some(vec![Self::Text(text.to_owned())]),
            "" | "=" => Some(vec![Self::compare("==", text)?]),
            "^" | "~" => {
                let floor = Version::parse(text)?.pep440;
                let release = floor.release();
                let fixed = match operator {
                    "^" => release
                        .iter()
                        .position(|&number| number != 0)
                        .map_or(release.len(), |at| at + 1),
                    _ => 2,
                };
                let prefix: String =
                    release.iter().take(fixed).map(|number| format!("{number}.")).collect();
                Some(vec![Self::compare(">=", text)?, Self::compare("==", &format!("{prefix}*"))?])
            }
            _ => Some(vec![Self::compare(operator, text)?]),
        }
    }

    fn compare(operator: &str, text: &str) -> Option<Self> {
        let bound = Version::parse(text);
        let text = match &bound {
            Some(bound) => bound.pep440.to_string(),
            None if text.ends_with(".x") => text.replace(".x", "") + ".*",
            None => text.to_owned(),
        };
        Some(Self::Compare(format!("{operator}{text}").parse().ok()?, bound))
    }
}

/// A version under both schemes.
#[derive(Clone, Debug)]
struct Version {
    pep440: pep440_rs::Version,
    semver: Option<semver::Version>,
    /// PEP 440 cannot spell it (`1.2.3-next.1`), so `pep440` is its release's earliest pre-release.
    approximate: bool,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        // The parser of PEP 440 adds one to numbers without a check.
        if text.len() > 256 || text.contains(&u64::MAX.to_string()) {
            return None;
        }
        let semver = semver::Version::parse(text.strip_prefix(['v', 'V']).unwrap_or(text)).ok();
        if let Ok(pep440) = text.parse() {
            return Some(Self { pep440, semver, approximate: false });
        }
        let it = semver.as_ref()?;
        let pep440 = pep440_rs::Version::new([it.major, it.minor, it.patch])
            .with_dev((!it.pre.is_empty()).then_some(0));
        Some(Self { pep440, semver, approximate: true })
    }

    fn meets(&self, specifier: &VersionSpecifier, bound: Option<&Self>) -> bool {
        let Some(bound) = bound.filter(|bound| self.approximate || bound.approximate) else {
            return specifier.contains(&self.pep440);
        };
        // Only semver can order two pre-releases of one release, when one has a name like `next`.
        let order = match (&self.semver, &bound.semver) {
            (Some(a), Some(b)) if !b.pre.is_empty() => Some(a.cmp_precedence(b)),
            _ => None,
        };
        match (specifier.operator(), order) {
            (Operator::Equal, _) => order
                .map_or(!bound.pep440.any_prerelease() && self.pep440 == bound.pep440, |o| {
                    o.is_eq()
                }),
            (Operator::NotEqual, Some(order)) => order.is_ne(),
            (Operator::LessThan, Some(order)) => order.is_lt(),
            (Operator::LessThanEqual, Some(order)) => order.is_le(),
            (Operator::GreaterThan, Some(order)) => order.is_gt(),
            (Operator::GreaterThanEqual, Some(order)) => order.is_ge(),
            _ => specifier.contains(&self.pep440),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_allow_what_they_say() {
        for (range, inside, outside) in [
            (
                ">=1.2.0, <2.0.0",
                "1.2 v1.2.3 1.10.0 1.5.0-next.1 1.5rc1 1.2.0+build",
                "1.1.9 2 2.0.0-next.1 2.0rc1 1.2.0-next.1",
            ),
            ("~=1.2", "1.2 1.9.1", "1.1 2.0"),
            ("~=1.2.3", "1.2.9", "1.3.0"),
            ("==1.*", "1 1.9.9 1.2.3-next.1", "2.0 10.0"),
            ("1.x", "1.4.0", "2.0.0"),
            ("!=1.3", "1.2 1.3.1", "1.3.0 latest"),
            ("^1.2", "1.2.0 1.9", "1.1.9 2.0.0 2.0.0-next.1"),
            ("^0.2.3", "0.2.9", "0.2.2 0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("~1.2", "1.2.7", "1.3.0"),
            ("~1", "1.7", "2"),
            ("*", "0.0.1 2026.08.31", "latest"),
            ("1.2.3", "1.2.3 V1.2.3 1.2.3+build.5 1.2.3+a--b", "1.2.4 1.2.3-next.1 1.2.3rc1"),
            ("= 1.2", "1.2.0", "1.2.1"),
            (">=2026.08.01,", "2026.8.31 2026.08.31", "2026.07.31"),
            ("1.2.3-next.1", "1.2.3-next.1", "1.2.3-next.2 1.2.3-canary.1 1.2.3.dev0 1.2.3"),
            (">=1.2.3-next.2", "1.2.3-next.10 1.2.3 1.3", "1.2.3-next.1 1.2.3-alpha.9"),
            ("===nightly", "nightly", "1.0"),
            (">1", "2", "1.0 18446744073709551615 99999999999999999999 1.x"),
        ] {
            let parsed = VersionRange::parse(range).unwrap();
            assert_eq!(parsed.to_string(), range);
            inside
                .split(' ')
                .for_each(|it| assert!(parsed.allows(it), "{range} should allow {it}"));
            outside
                .split(' ')
                .chain([""])
                .for_each(|it| assert!(!parsed.allows(it), "{range} should refuse {it}"));
        }
    }

    #[test]
    fn a_bad_range_says_what_to_write() {
        for (range, fix) in [
            ("", "empty"),
            (">=", "such as"),
            ("=>1.0", "such as"),
            ("latest", "such as"),
            ("~=1", "such as"),
            (">=1.*", "such as"),
            (">=1.0 <2.0", "comma"),
            ("^1 || ^2", "`||`"),
        ] {
            let error = VersionRange::parse(range).unwrap_err();
            assert!(error.contains(fix), "{range}: {error}");
        }
    }
}
