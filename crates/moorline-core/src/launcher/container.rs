//! `docker run` and its like. Only the image is of interest.

use super::{Launcher, Obstacle, Package, Tool};

/// The long options that take no value. All the others take one.
const SWITCHES: &str = "--rm --interactive --tty --detach --init --privileged --read-only --publish-all --quiet \
    --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --use-api-socket --debug --tls \
    --tlsverify --remote --replace --rmi --env-host --no-hosts --http-proxy --tls-verify --read-only-tmpfs";
/// The short options that take no value.
const SHORT_SWITCHES: &str = "itdPqD";

pub(super) fn run(args: &[&str]) -> Option<Launcher> {
    let mut words = args.iter().copied();
    let mut subcommand = next_word(&mut words)?;
    if subcommand == "container" {
        subcommand = next_word(&mut words)?;
    }
    if subcommand != "run" {
        return None;
    }
    let mut launcher = Launcher::new(Tool::Container);
    launcher.refuse(Obstacle::Container);
    launcher.packages.extend(next_word(&mut words).map(image));
    launcher.args = words.map(str::to_owned).collect();
    Some(launcher)
}

/// The next word that is neither an option nor an option's value.
fn next_word<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    loop {
        let word = words.next()?;
        let value_follows = if word.starts_with("--") {
            word != "--" && !word.contains('=') && !SWITCHES.split_whitespace().any(|it| it == word)
        } else if let Some(letters) = word.strip_prefix('-') {
            // In `-ie NAME` the value follows, and in `-eNAME` it is attached.
            letters.trim_start_matches(|c| SHORT_SWITCHES.contains(c)).len() == 1
        } else {
            return Some(word);
        };
        if value_follows {
            words.next();
        }
    }
}

/// A tag can be moved, so only a digest is exact.
fn image(written: &str) -> Package {
    let name = written.split('@').next().unwrap_or(written);
    Package {
        written: written.to_owned(),
        name: Some(name.to_owned()),
        requirement: written.to_owned(),
        is_exact: written.contains("@sha256:") || written.starts_with("sha256:"),
    }
}
