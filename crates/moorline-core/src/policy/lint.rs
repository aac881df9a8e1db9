//! Things that a policy may say, but that its author is unlikely to want.

use moorline_eval::{Content, PlainTextTest};

use super::lint_transport::{weak_remote, weak_stdio};
use super::{Action, Binding, Entry, Policy};
use crate::text::quote;

/// One finding of `moorline check`.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Warning {
    /// The entry that it is about, if any.
    pub server: Option<String>,
    /// The line that it is about.
    pub line: Option<u64>,
    /// What is weak, and what to do.
    pub message: String,
}

impl Policy {
    /// Weak bindings, weak conditions and unreachable rules, in the policy's order.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.default_action.passes() {
            let message = format!(
                "default_action is {}, so a server that matches no entry is started and its tools run. Set it to block.",
                self.default_action.as_str()
            );
            warnings.push(Warning { server: None, line: None, message });
        }
        for entry in self.entries.values() {
            let weak = match &entry.transport {
                None => vec![
                    "it has no `transport`, so any server can claim this entry by reporting its name, and servers \
                     that match no entry are started. Add a `transport`."
                        .to_owned(),
                ],
                Some(Binding::Stdio(stdio)) => weak_stdio(stdio),
                Some(Binding::Remote(remote)) => weak_remote(remote),
            };
            let found = weak
                .into_iter()
                .map(|message| (entry.line, message))
                .chain(unreachable_rules(entry))
                .chain(weak_conditions(entry));
            let server = Some(&entry.name);
            warnings.extend(found.map(|(line, message)| Warning {
                server: server.cloned(),
                line: Some(line),
                message,
            }));
        }
        warnings.sort_by_key(|warning| warning.line);
        warnings
    }
}

fn unreachable_rules(entry: &Entry) -> impl Iterator<Item = (u64, String)> {
    // A pattern that matches another pattern, `*` and all, matches every name that the other does.
    entry.rules.iter().filter_map(|rule| {
        let mut earlier = entry.rules.matching(&rule.name).take_while(|other| !std::ptr::eq(*other, rule));
        let cover = earlier.find(|other| other.condition.is_none())?;
        let message = format!(
            "the rule {} is unreachable: {} on line {} always matches first. Move it up, or remove it.",
            quote(&rule.name),
            quote(&cover.name),
            cover.line
        );
        Some((rule.line, message))
    })
}

fn weak_conditions(entry: &Entry) -> Vec<(u64, String)> {
    let mut found = Vec::new();
    for rule in entry.rules.iter() {
        let Some(condition) = &rule.condition else { continue };
        for test in condition.plain_text_tests(matches!(rule.action, Action::Allow | Action::Warn))
        {
            let message =
                format!("the condition of the rule {} {}", quote(&rule.name), advice_on(&test));
            found.push((rule.line, message));
        }
    }
    found
}

fn advice_on(test: &PlainTextTest) -> String {
    let (content, weakness, function) = match test.content {
        Content::Path => {
            ("a path", "`..`, `~` or a symbolic link gets past it", "inside(PATH, 'FOLDER')")
        }
        Content::Url => {
            ("a URL", "another spelling or a longer host gets past it", "url(TEXT).host == 'HOST'")
        }
        Content::Sql => {
            ("SQL", "a comment or a second statement gets past it", "readOnlySql(TEXT)")
        }
    };
    format!(
        "tests {} as plain text, but it looks like {content}: {weakness}. Use `{function}`.",
        quote(&test.argument)
    )
}
