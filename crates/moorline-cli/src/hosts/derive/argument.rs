//! Binding one argument of a command: exactly, or with a gap for each part that varies or is secret.

use std::ops::Range;
use std::sync::LazyLock;

use moorline_core::secret::{self, Parts};
use regex::Regex;
use serde_json::{Value, json};

use crate::hosts::settings::variables::Expanded;
use crate::hosts::text::pattern;

/// What would start another command in a shell's script.
const SHELL_SYNTAX: &str = ";&|(`<>";
/// What would end the user-info of a URL, and so let the rest name another host.
const URL_SYNTAX: &str = "/?#@";

/// The item of `args` for `word`, whose `secret` parts are given, and what to warn of if that is a pattern.
pub fn bind(previous: &str, word: &Expanded, secret: Parts) -> (Value, Option<&'static str>) {
    static SCRIPT_OPTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(-[il]*c|/[ck]|-command)$"));

    let warning = if secret.iter().any(|part| !varies(word, part)) {
        "looks like a secret, which other programs can read there. The policy has a pattern in its place."
    } else if word.varying.is_empty() {
        return (json!(word.text), None);
    } else {
        "has a variable, so the policy accepts other values in its place. Narrow its pattern if you can."
    };
    let keep = |text: &str| regex::escape(text).replace(r"\-", "-");
    let gap = |part| gap(word, part, SCRIPT_OPTION.is_match(previous));
    let matches = secret::rewrite(&word.text, [secret, word.varying.clone()].concat(), keep, gap);
    (json!({"matches": matches}), Some(warning))
}

/// The pattern for `part`. It admits another value, but no syntax that today's value does not have.
fn gap(word: &Expanded, part: Range<usize>, in_script: bool) -> String {
    let text = |range| word.text.get(range).unwrap_or_default();
    let (before, value) = (text(0..part.start), text(part.clone()));
    let in_user_info = text(part.end..word.text.len()).starts_with('@')
        && before
            .rsplit_once("://")
            .map_or(before.ends_with([':', '/']) && !varies(word, &part), |(_, user)| {
                !user.contains('/')
            });
    let syntax = [(in_script, SHELL_SYNTAX), (in_user_info, URL_SYNTAX)];
    let mut barred: String =
        syntax.iter().filter(|(applies, _)| *applies).map(|(_, syntax)| *syntax).collect();
    barred.retain(|c| !value.contains(c));

    let varies = varies(word, &part);
    let may_have_spaces =
        value.contains(char::is_whitespace) || varies && (!in_script || word.follows_workspace);
    match may_have_spaces {
        true if value.contains('\n') => "(?s:.*)".to_owned(),
        // A value must not turn into an option of the command.
        true if varies && part.start == 0 && !value.starts_with('-') => {
            format!(r"([^-{barred}][^\n{barred}]*)?")
        }
        true => format!(r"[^\n{barred}]*"),
        false => format!(r"[^\s{barred}]*"),
    }
}

fn varies(word: &Expanded, part: &Range<usize>) -> bool {
    word.varying.iter().any(|varying| part.start <= varying.end && varying.start <= part.end)
}
