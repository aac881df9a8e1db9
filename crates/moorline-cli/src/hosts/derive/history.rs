//! Earlier states of a settings file, which show what guarded a server before it was added again.

use std::cell::OnceCell;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::hosts::paths::repository;
use crate::hosts::rewrite::undo::Backups;
use crate::hosts::settings::places::{Owner, Place};
use crate::hosts::settings::{Server, Settings};

/// The past of one file. It is read only when it is asked for.
pub struct History {
    place: Place,
    recent: OnceCell<Vec<Server>>,
    older: OnceCell<Vec<Server>>,
}

impl History {
    pub fn of(place: &Place) -> Self {
        Self { place: place.clone(), recent: OnceCell::new(), older: OnceCell::new() }
    }

    /// The servers as `init` last wrote them, then as they were last committed.
    pub fn recent(&self) -> &[Server] {
        self.recent.get_or_init(|| {
            let is_shared = self.place.owner == Owner::Project;
            let committed = is_shared.then(|| committed(&self.place.path)).flatten();
            self.servers(Backups::open().last_written(&self.place).into_iter().chain(committed))
        })
    }

    /// Each earlier form of `server`, the newest first.
    pub fn forms_of<'a>(&'a self, server: &'a Server) -> impl Iterator<Item = &'a Server> {
        let older = self.older.get_or_init(|| self.servers(Backups::open().texts(&self.place)));
        self.recent().iter().chain(older).filter(|earlier| earlier.at == server.at)
    }

    fn servers(&self, texts: impl Iterator<Item = String>) -> Vec<Server> {
        let files = texts.flat_map(|text| Settings::parse(&self.place, text));
        files.flat_map(|file| file.servers()).collect()
    }
}

/// The text of a file in the current commit. Another clone has no backup, but it has this.
fn committed(path: &Path) -> Option<String> {
    let (folder, name) = (path.parent()?, path.file_name()?.to_str()?);
    repository(folder)?;
    let output = Command::new("git")
        .arg("-C")
        .arg(folder)
        .args(["cat-file", "blob", &format!("HEAD:./{name}")])
        .env("GIT_NO_LAZY_FETCH", "1")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    String::from_utf8(output.stdout).ok().filter(|_| output.status.success())
}
