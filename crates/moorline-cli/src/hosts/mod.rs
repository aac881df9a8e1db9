//! The MCP settings of hosts such as Claude Desktop: finding them, and putting their servers behind the guard.

mod argument;
mod entry;
pub mod entry_edit;
mod launch;
pub mod places;
pub mod plan;
pub mod policy_file;
mod script;
pub mod settings;
pub mod standing;
mod syntax;
mod transport;
pub mod trial;
pub mod undo;
mod variables;
mod wrap;
mod yaml;
mod yaml_text;
mod yaml_tree;

use std::path::PathBuf;

use moorline::{Error, Result};
use regex::Regex;

use self::places::{Place, real};
use self::settings::Settings;

/// Which settings files a command works on.
#[derive(clap::Args)]
pub struct ConfigArg {
    /// A host's settings file; may be repeated [default: those of every known host]
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
}

/// The files that were read, and what was wrong with the others.
pub struct Found {
    pub files: Vec<Settings>,
    pub errors: Vec<String>,
}

impl ConfigArg {
    /// Reads the files that were named, or else all that are found and those in `also`.
    pub fn read(&self, also: Vec<Place>) -> Result<Found> {
        let mut places: Vec<_> = self.config.iter().map(|path| places::identify(path)).collect();
        if places.is_empty() {
            places = [places::discover(), also].concat();
        }
        let mut seen = std::collections::HashSet::new();
        let mut found = Found { files: Vec::new(), errors: Vec::new() };
        for place in places.iter().filter(|place| seen.insert(real(&place.path))) {
            match Settings::read(place) {
                Ok(settings) => found.files.push(settings),
                Err(error) if self.config.is_empty() => found.errors.push(error),
                Err(error) => {
                    return Err(Error::Configuration(format!("{error}. It was left untouched.")));
                }
            }
        }
        Ok(found)
    }
}

impl Found {
    /// Names each file that could not be read, on stderr.
    pub fn report_errors(&self) {
        self.errors
            .iter()
            .for_each(|error| anstream::eprintln!("moorline: {error}. It was left untouched."));
    }
}

/// Whether the user agrees to a change. Only a person at a terminal, or `--yes`, can.
pub fn agreed(yes: bool, question: &str) -> bool {
    let agreed = yes
        || (std::io::IsTerminal::is_terminal(&std::io::stdin())
            && crate::output::confirm(question));
    if !agreed {
        anstream::eprintln!("Nothing was changed. Without a terminal, pass --yes.");
    }
    agreed
}

/// One of this module's own regular expressions.
#[expect(clippy::expect_used, reason = "each pattern is a literal that a test compiles")]
fn pattern(source: &'static str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}
