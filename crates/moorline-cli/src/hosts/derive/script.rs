//! Finding the local scripts of a command, and the folder that they must run in.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf, is_separator};

use crate::hosts::paths::absolute;
use crate::hosts::settings::Server;
use crate::hosts::settings::launch::Launch;
use crate::hosts::settings::variables::Expanded;

const EXTENSIONS: [&str; 15] = [
    "js", "mjs", "cjs", "ts", "mts", "py", "pyz", "rb", "php", "pl", "lua", "sh", "ps1", "jar",
    "dll",
];

/// Package managers keep programs in folders of these names and replace them at each upgrade.
const INSTALLED: [&str; 6] = ["bin", ".bin", "sbin", "shims", "Scripts", "nodejs"];

/// The local code of a command.
#[derive(Default)]
pub struct Local {
    /// Each script, after its position in the command line.
    pub scripts: Vec<(usize, PathBuf)>,
    /// The folder to bind.
    pub cwd: Option<PathBuf>,
    /// Whether the folder decides what code runs.
    relative: bool,
}

impl Local {
    pub fn of(server: &Server, launch: &Launch) -> Self {
        let place = &server.place;
        if launch.cwd.as_ref().is_some_and(|cwd| cwd.follows_workspace) {
            let mut local = scan(launch.words(), &launch.folder);
            local.scripts.retain(|_| !local.relative);
            return local;
        }
        // A file of the user's own does not say where the host starts, so look beside that file too.
        let beside = place.path.parent().filter(|_| place.project.is_none());
        let beside = beside
            .map(|folder| absolute(&folder.join(launch.cwd.as_ref().map_or(".", |cwd| &cwd.text))));
        for folder in beside.iter().chain([&launch.folder]) {
            let local = scan(launch.words(), folder);
            if local.relative {
                return Self { cwd: Some(folder.clone()), ..local };
            }
        }
        let local = scan(launch.words(), &launch.folder);
        // Otherwise the server starts where the host starts the guard, and may depend on that.
        let is_steady = |cwd: &&Expanded| {
            cwd.varying.is_empty()
                && (place.project.is_some() || Path::new(&cwd.text).is_absolute())
        };
        let cwd = launch.cwd.as_ref().filter(is_steady).map(|_| launch.folder.clone());
        Self { cwd, ..local }
    }
}

fn scan(words: &[Expanded], folder: &Path) -> Local {
    let mut local = Local::default();
    let (mut base, mut base_is_relative) = (folder.to_owned(), true);
    let mut previous = "";
    for (position, word) in words.iter().enumerate() {
        let (option, text) = word
            .text
            .split_once('=')
            .filter(|_| word.text.starts_with("--"))
            .unwrap_or((previous, &word.text));
        previous = &word.text;
        let is_relative = base_is_relative && Path::new(text).is_relative();
        let mut path = absolute(&base.join(text));
        if matches!(option, "--directory" | "--cwd") {
            // As in `uv --directory DIR run server.py`.
            (base, base_is_relative) =
                (if word.follows_workspace { PathBuf::new() } else { path }, is_relative);
            continue;
        }
        if word.follows_workspace || base.as_os_str().is_empty() || option.contains("config") {
            continue;
        }
        if position == 0 {
            if !text.contains(is_separator) {
                continue;
            }
            local.relative |= is_relative && path.is_file();
            let is_installed = path
                .parent()
                .is_some_and(|parent| INSTALLED.iter().any(|name| parent.ends_with(name)));
            if is_installed && !has_script_extension(&path) {
                continue;
            }
        } else if option == "-m" {
            let module = base.join(text.replace('.', "/"));
            local.relative |= base_is_relative && module.join("__main__.py").is_file();
            path = module.with_extension("py");
        }
        if path.is_file() && (has_script_extension(&path) || has_shebang(&path)) {
            local.relative |= is_relative;
            local.scripts.push((position, path));
        }
    }
    // A launcher such as `npx` is a script too, but not the server's.
    if local.scripts.len() > 1 {
        local.scripts.retain(|(position, path)| *position > 0 || has_script_extension(path));
    }
    local
}

fn has_script_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn has_shebang(path: &Path) -> bool {
    let mut start = [0; 2];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && &start == b"#!"
}
