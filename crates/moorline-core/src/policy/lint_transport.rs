//! Bindings that admit more than their author is likely to want.

use std::path::Path;

use url::{Host, Url};

use super::{Argument, RemoteBinding, StdioBinding};
use crate::secret;
use crate::text::quote;

pub(super) fn weak_stdio(stdio: &StdioBinding) -> Vec<String> {
    let mut found = Vec::new();
    match (&stdio.command, &stdio.args) {
        (None, _) => found.push(
            "it has no `command`, so any command matches. Add `command` and `args`.".to_owned(),
        ),
        (_, None) => found.push(
            "it has no `args`, so any arguments match. Add `args`, or `args: []`.".to_owned(),
        ),
        _ => {}
    }
    let command = stdio.command.as_deref().unwrap_or_default();
    let exact = stdio.args.iter().flatten().filter_map(|argument| match argument {
        Argument::Exact(text) => Some(text.as_str()),
        Argument::Matches(_) | Argument::Path(_) => None,
    });
    let all_words: Vec<&str> = std::iter::once(command).chain(exact).collect();
    // A secret is neither a package nor a script, and a warning must not quote it as one.
    let secrets = secret::find_in_arguments(&all_words, &secret::looks_like_path);
    let mut words = Vec::new();
    for (word, parts) in all_words.into_iter().zip(secrets) {
        if !parts.contains(&(0..word.len())) {
            words.push(word);
        }
    }
    if let Some(package) = floating_package(&words) {
        found.push(format!(
            "the package {} has no version, so each start may run new code. Pin an exact one, as in NAME@1.2.3.",
            quote(&secret::display_word(package))
        ));
    }
    let relative = |word: &str| {
        Path::new(word).is_relative() && !word.starts_with('-') && !word.contains("://")
    };
    let script = |word: &str| {
        let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
        matches!(
            extension,
            Some("js" | "mjs" | "cjs" | "ts" | "py" | "sh" | "rb" | "php" | "pl" | "jar" | "dll")
        )
    };
    let local = words
        .iter()
        .find(|word| relative(word) && (script(word) || **word == command && word.contains('/')));
    if let Some(word) = local.filter(|_| stdio.cwd.is_none()) {
        found.push(format!(
            "{} is a relative path and there is no `cwd`, so unless it is beside the policy, the folder that the \
             guard starts in decides what runs. Add `cwd`.",
            quote(word)
        ));
    }
    found
}

/// The package that `npx`, `uvx` or their like would fetch at whatever version is newest.
fn floating_package<'a>(words: &[&'a str]) -> Option<&'a str> {
    let is_runner = |word: &&str| {
        let program = Path::new(word).file_stem().and_then(|stem| stem.to_str());
        matches!(program, Some("npx" | "uvx" | "bunx" | "pnpx" | "dlx"))
    };
    let mut rest = words.iter().copied().skip_while(|word| !is_runner(word)).skip(1);
    let package = loop {
        match rest.next()? {
            "--from" | "--package" => break rest.next()?,
            "-p" if words.iter().any(|word| word.contains("npx")) => break rest.next()?,
            "-p" | "--python" | "--with" | "--index" | "--index-url" | "--registry"
            | "--directory" => _ = rest.next(),
            word => match word.strip_prefix("--from=").or(word.strip_prefix("--package=")) {
                Some(package) => break package,
                None if !word.starts_with('-') => break word,
                None => {}
            },
        }
    };
    let version = package
        .trim_start_matches('@')
        .split_once("==")
        .or(package.trim_start_matches('@').rsplit_once('@'));
    let exact = version.is_some_and(|(_, version)| {
        version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit())
            && !version.ends_with(['x', '*'])
    });
    (!exact && !package.starts_with(['.', '/']) && !package.contains("://")).then_some(package)
}

pub(super) fn weak_remote(remote: &RemoteBinding) -> Vec<String> {
    let mut found = Vec::new();
    match &remote.url {
        None => found.push("it has no `url`, so any URL matches. Add `url`.".to_owned()),
        Some(url) if url.scheme() == "http" && !is_local(url) => found.push(
            "it uses plain http to a remote host, so anyone on the path can read and change the traffic. Use https."
                .to_owned(),
        ),
        Some(_) => {}
    }
    if remote.pin_dns == Some(false) {
        found.push(
            "`pin_dns` is false, so the host's address can move in the middle of a session."
                .to_owned(),
        );
    }
    found
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
