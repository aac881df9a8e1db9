//! From the text of a policy to a [`Policy`], or to all of its mistakes.

use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_saphyr::{Location, UserMessageFormatter};

use super::diagnostic::{Mistakes, choose};
use super::load_rules::Naming;
use super::raw::{self, At, Text};
use super::{Action, Entry, MAX_POLICY, Mode, Policy, Rules, SecretAction, SuspicionAction, keys};
use crate::version::VersionRange;
use crate::{Result, text};

impl Policy {
    /// Reads `source`, the text of the file at the absolute `path`.
    pub fn parse(source: &str, path: &Path) -> Result<Self> {
        let source = source.trim_start_matches('\u{feff}');
        let mut loader =
            Loader { source, folder: path.parent().unwrap_or(path), mistakes: Mistakes::default() };
        let policy = match read::<Option<raw::File>>(source) {
            Ok(Some(file)) => Some(loader.policy(file, path)),
            Ok(None) => {
                loader.mistakes.add(
                    Location::UNKNOWN,
                    "the policy is empty",
                    keys::fix_for("version"),
                );
                None
            }
            Err(error) => {
                loader.explain(&error);
                None
            }
        };
        policy
            .filter(|_| loader.mistakes.count() == 0)
            .ok_or_else(|| loader.mistakes.into_error(path, source))
    }
}

fn read<T: DeserializeOwned>(source: &str) -> std::result::Result<T, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        reject_unsupported_tags: true,
        budget: serde_saphyr::budget! {
            max_nodes: MAX_POLICY / 2,
            max_events: MAX_POLICY,
            // Many servers may share one list of rules. The limit below is what stops a bomb.
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 200_000 },
    };
    serde_saphyr::from_str_with_options(source, options).map_err(Box::new)
}

pub(super) struct Loader<'a> {
    pub source: &'a str,
    pub folder: &'a Path,
    pub mistakes: Mistakes,
}

impl Loader<'_> {
    fn explain(&mut self, error: &serde_saphyr::Error) {
        let shape = read::<At<keys::Node>>(self.source);
        if let Ok(root) = &shape {
            keys::check("the policy", root, &raw::json_schema(), &mut self.mistakes);
        }
        if self.mistakes.count() == 0 {
            let error = shape.as_ref().err().map_or(error, AsRef::as_ref);
            let fix = match error {
                serde_saphyr::Error::DuplicateMappingKey { .. } => {
                    "keep one of the two, or merge them"
                }
                serde_saphyr::Error::InvalidBooleanStrict { .. } => "write true or false",
                serde_saphyr::Error::NullIntoString { .. } => {
                    "give it a value, or write \"\" for an empty one"
                }
                _ if shape.is_ok() => "correct this value",
                _ => {
                    "check the indentation, and quote a value that starts with * ! & or holds \": \""
                }
            };
            let message = error.render_with_formatter(&UserMessageFormatter);
            let message =
                message.rsplit_once(" at line ").map_or(message.as_str(), |(start, _)| start);
            self.mistakes.add(
                error.location().unwrap_or(Location::UNKNOWN),
                text::excerpt(message, 300),
                fix,
            );
        }
    }

    fn policy(&mut self, file: raw::File, path: &Path) -> Policy {
        match &file.version {
            Some(version) if version.value == "2.0" => {}
            Some(version) => self.mistakes.add(
                version.place,
                format!("unknown policy format {}", text::quote(&version.value)),
                "this Moorline reads `version: \"2.0\"`; a later format needs a later Moorline",
            ),
            None => self.mistakes.add(
                Location::UNKNOWN,
                "`version` is missing",
                keys::fix_for("version"),
            ),
        }
        let servers = file.servers.into_iter().flat_map(|servers| servers.0);
        let mode = self.mode(file.mode.as_ref()).unwrap_or_default();
        Policy {
            mode,
            announce: file.announce.unwrap_or_default(),
            logs_arguments: file.audit.and_then(|audit| audit.arguments).unwrap_or_default(),
            path: path.to_owned(),
            digest: format!("sha256:{}", crate::digest::sha256(self.source.as_bytes())),
            default_action: self.action(file.default_action.as_ref()),
            entries: servers
                .map(|(name, server)| {
                    (
                        name.value.clone(),
                        Arc::new(self.entry(name, server.unwrap_or_default(), mode)),
                    )
                })
                .collect(),
        }
    }

    fn entry(&mut self, name: Text, server: raw::Server, mode: Mode) -> Entry {
        let on_poisoning = self.action(server.on_poisoning.as_ref());
        let on_suspicion = server.on_suspicion.and_then(|word| self.suspicion_action(&word));
        Entry {
            name: name.value,
            line: name.place.line(),
            version: server
                .version
                // Deconvolute reads an empty range as none.
                .filter(|range| !range.value.is_empty())
                .and_then(|range| self.check(&range, "bad version range", VersionRange::parse)),
            server_name: server.server_name.map(|name| name.value),
            on_poisoning,
            on_suspicion: on_suspicion.unwrap_or(SuspicionAction::default_for(on_poisoning)),
            on_schema_violation: self.action(server.on_schema_violation.as_ref()),
            on_new_tool: self.action(server.on_new_tool.as_ref()),
            transport: server.transport.and_then(|transport| self.transport(transport.value)),
            rules: Rules::new(
                server.tools.into_iter().flatten().map(|rule| self.tool_rule(rule)).collect(),
            ),
            resources: server.resources.map(|rules| self.item_rules(rules, Naming::Uri)),
            prompts: server.prompts.map(|rules| self.item_rules(rules, Naming::Name)),
            skills: server.skills.map(|rules| self.item_rules(rules, Naming::Either)),
            sampling: server.sampling.and_then(|word| self.action_or_ask(&word)),
            elicitation: server.elicitation.map(|word| self.action(Some(&word))),
            roots: server.roots,
            on_secret: self.secret_action(server.on_secret.as_ref()).unwrap_or_default(),
            mode: self.mode(server.mode.as_ref()).unwrap_or(mode),
        }
    }

    fn action(&mut self, word: Option<&Text>) -> Action {
        let Some(word) = word else { return Action::default() };
        if word.value == Action::Ask.as_str() {
            let fix = "write allow, warn or block; to be asked about each tool, end `tools` with {name: \"*\", action: ask}";
            self.mistakes.add(word.place, "`ask` is only for rules and `sampling`", fix);
            return Action::default();
        }
        let choices = [Action::Allow, Action::Warn, Action::Block];
        self.one_of(word, "action", &choices.map(|it| (it.as_str(), it))).unwrap_or_default()
    }

    pub(super) fn action_or_ask(&mut self, word: &Text) -> Option<Action> {
        let choices = [Action::Allow, Action::Warn, Action::Ask, Action::Block];
        self.one_of(word, "action", &choices.map(|it| (it.as_str(), it)))
    }

    fn mode(&mut self, word: Option<&Text>) -> Option<Mode> {
        self.one_of(word?, "mode", &[("enforce", Mode::Enforce), ("monitor", Mode::Monitor)])
    }

    fn secret_action(&mut self, word: Option<&Text>) -> Option<SecretAction> {
        let choices = [
            ("allow", SecretAction::Allow),
            ("warn", SecretAction::Warn),
            ("redact", SecretAction::Redact),
            ("block", SecretAction::Block),
        ];
        self.one_of(word?, "action", &choices)
    }

    fn suspicion_action(&mut self, word: &Text) -> Option<SuspicionAction> {
        let choices = [
            ("trim", SuspicionAction::Trim),
            ("block", SuspicionAction::Block),
            ("warn", SuspicionAction::Warn),
            ("allow", SuspicionAction::Allow),
        ];
        self.one_of(word, "action", &choices)
    }

    pub fn one_of<T: Copy>(&mut self, word: &Text, what: &str, choices: &[(&str, T)]) -> Option<T> {
        let found = choices.iter().find(|(name, _)| *name == word.value).map(|(_, value)| *value);
        if found.is_none() {
            let fix = choose(&word.value, choices.iter().map(|(name, _)| *name));
            self.mistakes.add(
                word.place,
                format!("unknown {what} {}", text::quote(&word.value)),
                fix,
            );
        }
        found
    }

    /// Runs `parse` on `text`, whose error is the fix for the mistake called `message`.
    pub fn check<T>(
        &mut self,
        text: &Text,
        message: &str,
        parse: impl FnOnce(&str) -> std::result::Result<T, String>,
    ) -> Option<T> {
        parse(&text.value).map_err(|fix| self.mistakes.add(text.place, message, fix)).ok()
    }
}
