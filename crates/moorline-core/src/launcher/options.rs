//! Reading a launcher's own options, by a table of what each one means for a pin.

use super::{Launcher, Obstacle};

/// What an option means for a pin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It changes only what the launcher prints or caches.
    Ignored,
    /// It says where packages come from, or how they are installed.
    Source,
    /// It affects which versions are chosen.
    Resolve,
    /// Its value is the package that has the executable.
    From,
    /// Its value is more packages.
    With,
    Python,
    NodeOptions,
    Yes,
    /// Its value is options for pip.
    PipArgs,
    /// Its value is a command for a shell.
    Shell,
    Unsupported,
}

/// Options by role. The names are separated by spaces, and one that takes a value ends in `=`.
pub(super) type Table = [(Role, &'static str)];

/// The packages that options name, as they are written.
#[derive(Default)]
pub(super) struct Named<'a> {
    pub from: Vec<&'a str>,
    pub with: Vec<&'a str>,
    pub pip_args: Vec<&'a str>,
}

/// The words of a command line that are still to be read.
pub(super) struct Reader<'a> {
    rest: &'a [&'a str],
    table: &'a Table,
    /// Whether `--` has been read, after which no word is an option.
    options_ended: bool,
    pub named: Named<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(words: &'a [&'a str], table: &'a Table) -> Self {
        Self { rest: words, table, options_ended: false, named: Named::default() }
    }

    /// The words that have not been read.
    pub fn rest(&self) -> Vec<String> {
        self.rest.iter().map(|word| (*word).to_owned()).collect()
    }

    /// Applies options to `launcher` up to the next word that is not one, and returns that word.
    pub fn next_word(&mut self, launcher: &mut Launcher) -> Option<&'a str> {
        loop {
            let word = self.take()?;
            if self.options_ended || !word.starts_with('-') {
                return Some(word);
            }
            if word == "--" {
                self.options_ended = true;
            } else {
                self.option(word, launcher);
            }
        }
    }

    fn take(&mut self) -> Option<&'a str> {
        let (word, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(word)
    }

    /// The role of the option `name`, and whether it takes a value.
    fn look_up(&self, name: &str) -> Option<(Role, bool)> {
        for (role, names) in self.table {
            for known in names.split_whitespace() {
                let pattern = known.trim_end_matches('=');
                let matches = match pattern.split_once('*') {
                    Some((start, end)) => name.starts_with(start) && name.ends_with(end),
                    None => name == pattern,
                };
                if matches {
                    return Some((*role, known.ends_with('=')));
                }
            }
        }
        None
    }

    /// `--name=value` and `-pVALUE` as a name and a value.
    fn split(&self, word: &'a str) -> (&'a str, Option<&'a str>) {
        if let Some((short, value)) = word.split_at_checked(2)
            && !value.is_empty()
            && self.look_up(word).is_none()
            && matches!(self.look_up(short), Some((_, true)))
        {
            return (short, Some(value.strip_prefix('=').unwrap_or(value)));
        }
        match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (word, None),
        }
    }

    fn option(&mut self, word: &'a str, launcher: &mut Launcher) {
        let (name, mut value) = self.split(word);
        let Some((role, takes_value)) = self.look_up(name) else {
            launcher.refuse(Obstacle::UnsupportedOption(name.to_owned()));
            // As `npx` does, take the next word for its value. The last word is left for the package.
            if value.is_none() && matches!(self.rest, [next, _, ..] if !next.starts_with('-')) {
                self.take();
            }
            return;
        };
        if takes_value && value.is_none() {
            value = self.take();
            if value.is_none() {
                return launcher.refuse(Obstacle::MissingValue(name.to_owned()));
            }
        }
        let joined = value.map_or_else(|| name.to_owned(), |value| format!("{name}={value}"));
        match role {
            Role::Ignored => {}
            Role::Source => launcher.source_options.push(joined),
            Role::Resolve => launcher.resolve_options.push(joined),
            Role::From => self.named.from.extend(value),
            Role::With => self.named.with.extend(value),
            Role::PipArgs => self.named.pip_args.extend(value),
            Role::Python => launcher.python = value.map(str::to_owned),
            Role::NodeOptions => launcher.node_options = value.map(str::to_owned),
            Role::Yes if value == Some("false") => {
                launcher.refuse(Obstacle::UnsupportedOption(joined))
            }
            Role::Yes => launcher.expects_download = true,
            Role::Shell => launcher.refuse(Obstacle::ShellSyntax),
            Role::Unsupported => launcher.refuse(Obstacle::UnsupportedOption(name.to_owned())),
        }
    }
}
