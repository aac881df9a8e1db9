//! What the guard is handed when a host starts a wrapped entry.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use moorline::internal::RealDisk;
use moorline::{Command, Remote, Target};
use moorline_core::origin::{self, Approved, Identity, Surroundings};
use moorline_core::policy::Policy;
use moorline_core::secret::{self, Parts, Secrets};
use moorline_core::text::escape;

use super::entry::text;
use super::places::{absolute, shown};
use super::settings::Server;
use super::variables::{Expanded, expand, parse_env_file, workspace};
use super::wrap::Wrapped;

/// What `init` prints in the place of a secret.
pub const MASK: &str = "***";

/// A wrapped entry with the host's variables expanded.
#[derive(Clone)]
pub struct Launch {
    pub origin: Origin,
    /// The variables that the entry sets, in `env` or through `envFile`.
    pub env: BTreeMap<String, Expanded>,
    /// The entry's `cwd`.
    pub cwd: Option<Expanded>,
    /// The folder that the host starts it in, as far as that can be known.
    pub folder: PathBuf,
}

#[derive(Clone)]
pub enum Origin {
    /// The command, then its arguments.
    Command(Vec<Expanded>),
    Url(Expanded),
}

impl Launch {
    pub fn of(server: &Server, wrapped: &Wrapped) -> Result<Self, String> {
        let origin = match wrapped.option("--url") {
            Some(url) => Origin::Url(expand(server, url)),
            None => Origin::Command(
                wrapped
                    .command_line
                    .iter()
                    .filter_map(text)
                    .map(|word| expand(server, &word))
                    .collect(),
            ),
        };
        let mut env = BTreeMap::new();
        if let Some(file) = server.text(&["/envFile"]) {
            let path = server.path(&file);
            let content = fs::read_to_string(&path)
                .map_err(|error| format!("cannot read its `envFile`, {}: {error}", shown(&path)))?;
            env.extend(
                parse_env_file(&content)
                    .into_iter()
                    .map(|(name, text)| (name, Expanded { text, ..Expanded::default() })),
            );
        }
        env.extend(
            server.pairs("env").into_iter().map(|(name, value)| (name, expand(server, &value))),
        );
        let cwd = server.text(&["/cwd"]).map(|cwd| expand(server, &cwd));
        let folder = workspace(server).join(cwd.as_ref().map_or(".", |cwd| &cwd.text));
        Ok(Self { origin, env, cwd, folder: absolute(&folder) })
    }

    /// The command and its arguments, or the URL.
    pub fn words(&self) -> &[Expanded] {
        match &self.origin {
            Origin::Command(words) => words,
            Origin::Url(url) => std::slice::from_ref(url),
        }
    }

    /// What `moorline run` would be asked to open.
    pub fn target(&self) -> Target {
        match (&self.origin, self.words().split_first()) {
            (Origin::Url(url), _) => Target::Url(Remote::new(&url.text)),
            (_, Some((command, args))) => {
                Target::Stdio(Command::new(&command.text).args(args.iter().map(|arg| &arg.text)))
            }
            (_, None) => Target::Entry,
        }
    }

    /// The whole environment that the guard would have.
    pub fn environment(&self) -> BTreeMap<OsString, OsString> {
        std::env::vars_os()
            .chain(self.env.iter().map(|(name, value)| (name.into(), (&value.text).into())))
            .collect()
    }

    /// What the guard would decide before it starts or dials anything.
    pub fn admit(
        &self,
        policy: &Arc<Policy>,
        name: Option<&str>,
    ) -> moorline::Result<(Identity, Approved)> {
        let surroundings = Surroundings {
            env: self.environment(),
            current_dir: self.folder.clone(),
            disk: &RealDisk,
        };
        origin::admit(policy, self.target(), name, &surroundings)
    }

    /// Whether both have the same command or URL and the same variables, secrets included.
    pub fn is_same_account(&self, other: &Self) -> bool {
        let values = |launch: &Self| -> Vec<String> {
            launch
                .words()
                .iter()
                .chain(launch.env.values())
                .map(|value| value.text.clone())
                .collect()
        };
        self.env.keys().eq(other.env.keys())
            && self.unset() == other.unset()
            && values(self) == values(other)
    }

    /// The `reason` for a failure, without the entry's secrets and with what might mend it.
    pub fn explain(&self, reason: &str) -> String {
        let reason = secret::mask(reason, self.secrets().find(reason), MASK);
        match self.unset().join(", ") {
            unset if unset.is_empty() => reason,
            unset => format!(
                "{}. Set {} here and run `moorline init` again.",
                reason.trim_end_matches('.'),
                escape(&unset)
            ),
        }
    }

    /// The variables that would have to be set to start the server just as the host does.
    pub fn unset(&self) -> Vec<&str> {
        let values = self.words().iter().chain(self.env.values()).chain(&self.cwd);
        let mut names: Vec<_> = values.flat_map(|value| &value.unset).map(String::as_str).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The secrets in the entry, to recognise them wherever else they turn up.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for (name, value) in self.env.iter().filter(|(_, value)| value.unset.is_empty()) {
            secrets.add_variable(name, &value.text);
        }
        // A word with a variable that is not set holds only a stand-in.
        let words = self.words().iter().map(|it| if it.unset.is_empty() { &it.text } else { "" });
        secrets.add_arguments(&words.collect::<Vec<_>>());
        secrets
    }

    /// The parts of each of `words` that look like a secret, or repeat one of the entry's.
    pub fn secret_parts(&self, words: &[&str]) -> Vec<Parts> {
        let known = self.secrets();
        let mut found = secret::find_in_arguments(words, &is_local_path);
        for (word, parts) in words.iter().zip(&mut found) {
            parts.extend(known.find(word));
        }
        found
    }
}

/// Whether `text` is the absolute path of something on this machine, and so no secret.
pub fn is_local_path(text: &str) -> bool {
    Path::new(text).is_absolute() && Path::new(text).exists()
}
