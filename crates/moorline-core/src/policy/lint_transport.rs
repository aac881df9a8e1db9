//! Bindings that admit more than their author is likely to want.

use std::path::Path;

use url::{Host, Url};

use super::{Argument, Binding, Policy, RemoteBinding, StdioBinding};
use crate::launcher::{self, Obstacle, Tool};
use crate::text::quote;
use crate::{Error, Result, secret};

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
    let exact = stdio.args.iter().flatten().filter_map(exact_text);
    let all_words: Vec<&str> = std::iter::once(command).chain(exact).collect();
    // A secret is not a script, and a warning must not quote it as one.
    let secrets = secret::find_in_arguments(&all_words, &secret::looks_like_path);
    let mut words = Vec::new();
    for (word, parts) in all_words.into_iter().zip(secrets) {
        if !parts.contains(&(0..word.len())) {
            words.push(word);
        }
    }
    found.extend(floating_package(stdio));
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

/// The arguments that the policy spells out, up to the first that it does not.
fn leading_arguments(stdio: &StdioBinding) -> Vec<&str> {
    stdio.args.iter().flatten().map_while(exact_text).collect()
}

fn exact_text(argument: &Argument) -> Option<&str> {
    if let Argument::Exact(text) = argument { Some(text) } else { None }
}

/// Advice on a launcher that may fetch other code at each start.
fn floating_package(stdio: &StdioBinding) -> Option<String> {
    // Whatever stands in the place of a pattern must not be taken for the package.
    const UNKNOWN: &str = "./?";
    let args = stdio.args.iter().flatten().map(|argument| exact_text(argument).unwrap_or(UNKNOWN));
    let launcher = launcher::parse(stdio.command.as_deref()?, &args.collect::<Vec<_>>())?;
    let package = launcher.packages.first()?;
    if stdio.pin_package || package.is_exact || package.name.is_none() || package.written == UNKNOWN
    {
        return None;
    }
    let shown = quote(&secret::display_word(&package.written));
    if launcher.tool == Tool::Container {
        return Some(format!(
            "the image {shown} has no digest, so a pull may bring new code. Name it as IMAGE@sha256:DIGEST; \
             `docker images --digests` shows the digest."
        ));
    }
    let has_range = package.name.as_ref() != Some(&package.requirement);
    let problem = if has_range { "has no version that is exact" } else { "has no version" };
    let fix = match launcher.obstacle {
        None => "Set `pin_package: true`, which pins its dependencies too",
        Some(_) => "Pin an exact one, as in NAME@1.2.3",
    };
    Some(format!("the package {shown} {problem}, so each start may run new code. {fix}."))
}

/// Why `pin_package` cannot work, as far as the policy spells the command out.
fn pin_obstacle(stdio: &StdioBinding) -> Option<Obstacle> {
    let (command, args) = (stdio.command.as_deref()?, leading_arguments(stdio));
    let obstacle = launcher::pinnable(command, &args).err()?;
    let is_complete = stdio.args.as_ref().is_some_and(|all| all.len() == args.len());
    let may_follow = match obstacle {
        Obstacle::NoPackage | Obstacle::MissingValue(_) | Obstacle::ShellSyntax => true,
        Obstacle::NotALauncher => launcher::takes_subcommand(command),
        _ => false,
    };
    (is_complete || !may_follow).then_some(obstacle)
}

impl Policy {
    /// Fails if an entry has `pin_package` and a command that cannot be pinned. Such a policy still
    /// loads, so that its other servers keep working.
    pub fn check_package_pins(&self) -> Result<()> {
        let mut mistakes = Vec::new();
        for entry in self.entries.values() {
            if let Some(Binding::Stdio(stdio)) = &entry.transport
                && stdio.pin_package
                && let Some(obstacle) = pin_obstacle(stdio)
            {
                let place = format!("{}:{}", self.path.display(), entry.line);
                mistakes.push(format!("{place}: {}", obstacle.explain(&entry.name)));
            }
        }
        if mistakes.is_empty() { Ok(()) } else { Err(Error::PolicyValidation(mistakes.join("\n"))) }
    }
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
