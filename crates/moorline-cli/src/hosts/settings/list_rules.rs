//! Matching one server against one rule of a host's lists.

use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use super::entry::{Server, text};
use super::variables::Expander;
use crate::hosts::text::matches_wildcard;

/// A server as the host's lists see it.
pub struct Candidate<'a> {
    name: &'a str,
    url: Option<String>,
    /// The command and its arguments, unless it has a URL.
    words: Vec<String>,
    expander: Expander<'a>,
}

impl<'a> Candidate<'a> {
    pub fn of(server: &'a Server) -> Self {
        let expander = Expander::of(server);
        let url = server.url().map(|(_, url)| expander.value(url).text);
        let words =
            if url.is_some() { Vec::new() } else { expanded(&expander, &server.command_line()) };
        Self { name: &server.name, url, words, expander }
    }

    /// The key of the rules that are of its own kind.
    pub fn rule_key(&self) -> &'static str {
        if self.url.is_some() { "serverUrl" } else { "serverCommand" }
    }

    /// Whether `key` of `rule`, which is `serverName` or [`Self::rule_key`], matches.
    pub fn matches_server_rule(&self, rule: &Value, key: &str) -> bool {
        match (rule.get(key), &self.url) {
            (Some(name), _) if key == "serverName" => name == self.name,
            (Some(Value::Array(words)), None) => expanded(&self.expander, words) == self.words,
            (Some(Value::String(wanted)), Some(url)) => {
                matches_url(&self.expander.value(wanted).text, url)
            }
            _ => false,
        }
    }

    /// Whether it has the `identity` of a requirement.
    pub fn has_identity(&self, identity: &Value) -> bool {
        if let Some(url) = &self.url {
            return identity.get("url").is_some_and(|wanted| matches_value(wanted, url));
        }
        let (Some(wanted), Some((command, args))) =
            (identity.get("command"), self.words.split_first())
        else {
            return false;
        };
        let Some(matchers) = wanted.get("args").and_then(Value::as_array) else {
            return wanted == command;
        };
        wanted.get("executable").is_some_and(|wanted| wanted == command)
            && matchers.len() == args.len()
            && matchers.iter().zip(args).all(|(wanted, arg)| matches_value(wanted, arg))
    }

    /// Whether the patterns for its `url`, or for its `command` and `args`, match.
    pub fn matches_patterns(&self, patterns: &Value) -> bool {
        let matches =
            |key: &str, text: &str| Some(matches_wildcard(patterns.get(key)?.as_str()?, text));
        match (&self.url, self.words.split_first()) {
            (Some(url), _) => matches("url", url) == Some(true),
            (None, Some((command, args))) => {
                let outcomes = [matches("command", command), matches("args", &args.join(" "))];
                outcomes.contains(&Some(true)) && !outcomes.contains(&Some(false))
            }
            (None, None) => false,
        }
    }
}

fn expanded(expander: &Expander<'_>, words: &[Value]) -> Vec<String> {
    words.iter().filter_map(text).map(|word| expander.word(&word).text).collect()
}

/// `wanted` is the text itself, or says how to `match` it.
fn matches_value(wanted: &Value, found: &str) -> bool {
    let member = |key| wanted.get(key).and_then(Value::as_str);
    match (member("match"), member("value"), member("expression")) {
        (Some("exact"), Some(value), _) => found == value,
        (Some("prefix"), Some(value), _) => found.starts_with(value),
        (Some("regex"), _, Some(source)) => {
            Regex::new(&format!("^(?:{source})$")).is_ok_and(|regex| regex.is_match(found))
        }
        _ => wanted == found,
    }
}

/// The scheme and host are compared in any case and without a last dot. A pattern with no path has any.
fn matches_url(wanted: &str, url: &str) -> bool {
    let (Some((scheme, rest)), Ok(parsed)) = (wanted.split_once("://"), Url::parse(url)) else {
        return matches_wildcard(wanted, url);
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let authority = authority.to_lowercase().replace(".:", ":");
    let host = parsed.host_str().unwrap_or_default().trim_end_matches('.');
    let with_port = format!("{host}:{}", parsed.port_or_known_default().unwrap_or_default());
    let matches_authority = |found: &str| matches_wildcard(authority.trim_end_matches('.'), found);
    matches_wildcard(&scheme.to_lowercase(), parsed.scheme())
        && (matches_authority(&with_port) || parsed.port().is_none() && matches_authority(host))
        && (path.is_empty() || matches_wildcard(path, &parsed[url::Position::BeforePath..]))
}

/// The rule that admits exactly this command line.
pub fn server_rule_lines(_name: &str, words: &[String]) -> String {
    json!({"serverCommand": words}).to_string()
}

/// The requirement that admits exactly this command line.
pub fn identity_lines(name: &str, words: &[String]) -> String {
    let quoted = |text: &str| Value::from(text).to_string();
    let exact = |arg: &String| format!("{{ match = \"exact\", value = {} }}", quoted(arg));
    format!(
        "[mcp_servers.{}.identity]\ncommand = {{ executable = {}, args = [{}] }}",
        quoted(name),
        quoted(words.first().map_or("", String::as_str)),
        Vec::from_iter(words.iter().skip(1).map(exact)).join(", ")
    )
}

/// The permission that admits exactly this command line.
pub fn permission_lines(_name: &str, words: &[String]) -> String {
    let args = words.get(1..).unwrap_or_default().join(" ");
    json!({"matches": {"command": words.first(), "args": args}, "action": "allow"}).to_string()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_pattern_matches_by_its_parts() {
        for (wanted, url, matches) in [
            ("https://Mcp.Example.com/*", "https://mcp.example.com./api", true),
            ("https://mcp.example.com", "https://mcp.example.com:443/api?x", true),
            ("*://*.example.com/*", "http://a.b.example.com/", true),
            ("http://localhost:*/*", "http://localhost:81/mcp", true),
            ("*example.com*", "https://example.com/mcp", true),
            ("https://*.example.com/*", "https://other.test/a.example.com/", false),
            ("https://example.com/Api", "https://example.com/api", false),
            ("http://localhost/*", "http://localhost:81/mcp", false),
        ] {
            assert_eq!(super::matches_url(wanted, url), matches, "{wanted} {url}");
        }
    }
}
