//! A server's own installation: what it must be able to read in order to start.
//!
//! This takes code and leaves what lies beside it. `~/.cargo/bin/x` brings `~/.cargo/bin` and not
//! the credentials above it, and `server.py` brings its modules and not the project's `.env`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::files::{Files, Kind, name_of, place_of};

/// The folders beside `bin` that hold code.
const CODE_FOLDERS: [&str; 4] = ["bin", "lib", "lib64", "libexec"];
/// One of these beside `bin` marks a virtual environment, a conda environment or a JDK.
const ENVIRONMENT_MARKERS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "release"];
const ENVIRONMENT_FOLDERS: [&str; 6] = ["share", "etc", "ssl", "conf", "include", "Frameworks"];
/// The folders in which a project keeps its code.
const SOURCE_FOLDERS: [&str; 5] = ["build", "dist", "lib", "out", "src"];
const INTERPRETERS: [&str; 14] = [
    "node", "nodejs", "bun", "deno", "tsx", "python", "pypy", "ruby", "perl", "php", "java",
    "dotnet", "sh", "bash",
];
const PYTHON: &[&str] = &["py", "pyz"];
/// The extensions of each language. A script may load its neighbours in the same one.
const LANGUAGES: [&[&str]; 8] = [
    &["js", "mjs", "cjs", "ts", "mts", "node", "wasm"],
    PYTHON,
    &["rb"],
    &["pl", "pm"],
    &["php"],
    &["jar"],
    &["dll"],
    &["sh"],
];
/// A version manager's shim looks for these in the working folder and above it.
const VERSION_FILES: [&str; 5] =
    [".python-version", ".node-version", ".nvmrc", ".ruby-version", ".tool-versions"];
/// Below the home folder, the settings of version managers that keep them apart.
const MANAGER_SETTINGS: [&str; 3] = [".tool-versions", ".asdfrc", ".config/mise/config.toml"];
const MANAGER_VARIABLES: [&str; 6] = ["PYENV", "NODENV", "RBENV", "ASDF", "MISE", "VOLTA"];

/// What is started.
pub struct Program<'a> {
    /// The absolute path of the file.
    pub path: &'a Path,
    /// Its arguments.
    pub args: &'a [String],
    /// The folder that it runs in.
    pub cwd: &'a Path,
    /// Its environment, before the sandbox narrows it.
    pub env: &'a BTreeMap<OsString, OsString>,
}

/// What a program needs in order to start.
#[derive(Debug, Default)]
pub struct Installation {
    /// The files and folders to read. Some may not exist.
    pub paths: Vec<PathBuf>,
    /// Whether a version manager's shim picks the program.
    has_shim: bool,
}

impl Installation {
    /// Follows `program` through links, `#!` lines, virtual environments and version managers.
    pub fn find(program: &Program<'_>, home: Option<&Path>, files: &dyn Files) -> Self {
        let mut search = Search {
            program,
            home,
            files,
            found: Self::default(),
            programs: BTreeSet::new(),
            prefixes: BTreeSet::new(),
        };
        search.executable(program.path);
        if let Some(script) = script_argument(program, files) {
            search.script(&script);
        }
        search.python_search_path();
        search.found
    }

    /// Whether the variable tells the program's shim which version to run.
    pub fn needs_variable(&self, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        self.has_shim
            && MANAGER_VARIABLES.iter().any(|manager| name.starts_with(manager))
            && ["_VERSION", "_ROOT", "_DIR", "_HOME"].iter().any(|end| name.ends_with(end))
    }
}

/// The file that an interpreter is told to run. Any other file in `args` needs a grant.
fn script_argument(program: &Program<'_>, files: &dyn Files) -> Option<PathBuf> {
    let name = name_of(program.path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if !INTERPRETERS.contains(&name) {
        return None;
    }
    let words = program.args.iter().take_while(|word| !["-m", "-c", "-e"].contains(&word.as_str()));
    words.map(|word| program.cwd.join(word)).find(|path| is_code(path, files))
}

/// Whether `path` really leads to a script or a program, and not through a link to a key.
fn is_code(path: &Path, files: &dyn Files) -> bool {
    files.real_path(path).is_some_and(|real| {
        files.is_program(&real)
            || files.kind(&real) == Some(Kind::File) && language(&real).is_some()
    })
}

fn language(path: &Path) -> Option<&'static [&'static str]> {
    let extension = path.extension()?.to_str()?;
    LANGUAGES.into_iter().find(|extensions| extensions.contains(&extension))
}

struct Search<'a> {
    program: &'a Program<'a>,
    home: Option<&'a Path>,
    files: &'a dyn Files,
    found: Installation,
    /// The programs and the prefixes that have been looked at.
    programs: BTreeSet<PathBuf>,
    prefixes: BTreeSet<PathBuf>,
}

impl Search<'_> {
    fn add(&mut self, folder: &Path, names: &[&str]) {
        self.found.paths.extend(names.iter().map(|name| folder.join(name)));
    }

    fn has(&self, folder: &Path, name: &str) -> bool {
        self.files.kind(&folder.join(name)).is_some()
    }

    fn executable(&mut self, path: &Path) {
        if !self.files.is_program(path) || !self.programs.insert(path.to_owned()) {
            return;
        }
        let Some(place) = place_of(path, self.files) else { return };
        let Some(folder) = place.parent() else { return };
        self.found.paths.push(path.to_owned());
        if let Some(prefix) = folder.parent() {
            match (name_of(prefix), name_of(folder)) {
                (".volta", "bin") => self.version_manager(prefix),
                (_, "shims") if self.has(prefix, "versions") || self.has(prefix, "installs") => {
                    self.version_manager(prefix);
                }
                (_, "bin") => self.prefix(prefix),
                _ => {}
            }
        }
        if let Some(target) = self.files.link_target(&place) {
            self.executable(&folder.join(target));
        } else if let Some(interpreter) = self.interpreter(&place) {
            self.script(&place);
            self.executable(&interpreter);
        } else if let Some(packages) = outermost_node_modules(&place) {
            self.found.paths.push(packages.to_owned());
        }
    }

    /// The program that a script's `#!` line names.
    fn interpreter(&self, script: &Path) -> Option<PathBuf> {
        let head = self.files.head(script)?;
        let mut words = head.lines().next()?.strip_prefix("#!")?.split_whitespace();
        let first = Path::new(words.next()?);
        if name_of(first) != "env" {
            return Some(self.program.cwd.join(first));
        }
        let name = words.find(|word| !word.starts_with('-') && !word.contains('='))?;
        std::env::split_paths(self.program.env.get(OsStr::new("PATH"))?)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(name))
            .find(|candidate| self.files.is_program(candidate))
    }

    /// The folder above a `bin`.
    fn prefix(&mut self, prefix: &Path) {
        if !self.prefixes.insert(prefix.to_owned()) {
            return;
        }
        self.add(prefix, &CODE_FOLDERS);
        if !ENVIRONMENT_MARKERS.iter().any(|marker| self.has(prefix, marker)) {
            return;
        }
        self.add(prefix, &ENVIRONMENT_MARKERS);
        self.add(prefix, &ENVIRONMENT_FOLDERS);
        // A virtual environment whose `python` is a copy has only this to name its base.
        let settings = self.files.head(&prefix.join("pyvenv.cfg")).unwrap_or_default();
        let base = settings.lines().find_map(|line| line.strip_prefix("home = "));
        if let Some(base) = base.and_then(|bin| Path::new(bin.trim()).parent()) {
            self.add(base, &CODE_FOLDERS);
        }
        self.editable_installs(prefix);
        // A shell script stands in for a `#!` line that would be too long, and runs this.
        self.executable(&prefix.join("bin/python"));
    }

    /// The source that `pip install -e` leaves in the project around a virtual environment.
    fn editable_installs(&mut self, environment: &Path) {
        let Some(project) = environment.parent() else { return };
        let versions = self.files.entries(&environment.join("lib"));
        let installed =
            versions.iter().flat_map(|it| self.files.entries(&it.path.join("site-packages")));
        let lists = installed.filter(|entry| name_of(&entry.path).ends_with(".pth"));
        let lists: Vec<_> = lists.filter_map(|entry| self.files.head(&entry.path)).collect();
        for line in
            lists.iter().flat_map(|list| list.lines()).filter(|line| Path::new(line).is_absolute())
        {
            if self.files.real_path(Path::new(line)).is_some_and(|it| it.starts_with(project)) {
                self.modules(Path::new(line), PYTHON);
            }
        }
    }

    /// The modules in the policy's `PYTHONPATH`, and in the working folder for `python -m`.
    fn python_search_path(&mut self) {
        let Program { path, args, cwd, env } = *self.program;
        let listed = env.get(OsStr::new("PYTHONPATH")).into_iter().flat_map(std::env::split_paths);
        for folder in listed {
            self.modules(&cwd.join(folder), PYTHON);
        }
        let module = args.iter().skip_while(|word| *word != "-m").nth(1);
        if let Some(top) = module.and_then(|module| module.split('.').next())
            && name_of(path).starts_with("python")
            && (self.has(&cwd.join(top), "__init__.py") || self.has(cwd, &format!("{top}.py")))
        {
            self.modules(cwd, PYTHON);
        }
    }

    /// The files in `folder` that have one of these extensions, and for Python its packages.
    fn modules(&mut self, folder: &Path, extensions: &[&str]) {
        for entry in self.files.entries(folder) {
            let is_module = match entry.kind {
                Kind::File => language(&entry.path) == Some(extensions),
                Kind::Folder => extensions == PYTHON && self.has(&entry.path, "__init__.py"),
                Kind::Link => false,
            };
            if is_module {
                self.found.paths.push(entry.path);
            }
        }
    }

    fn version_manager(&mut self, root: &Path) {
        if self.home.is_some_and(|home| home.starts_with(root)) {
            return;
        }
        self.found.has_shim = true;
        self.found.paths.push(root.to_owned());
        for folder in self.program.cwd.ancestors() {
            self.add(folder, &VERSION_FILES);
        }
        if let Some(home) = self.home {
            self.add(home, &MANAGER_SETTINGS);
        }
    }

    /// A script, with the code that it may load.
    fn script(&mut self, path: &Path) {
        self.found.paths.push(path.to_owned());
        let Some(script) = self.files.real_path(path) else { return };
        let Some(folder) = script.parent() else { return };
        if let Some(packages) = outermost_node_modules(&script) {
            self.found.paths.push(packages.to_owned());
            return;
        }
        let Some(extensions) = language(&script) else { return };
        self.modules(folder, extensions);
        let is_project =
            |folder: &&Path| self.has(folder, "package.json") || self.has(folder, "pyproject.toml");
        if let Some(project) = folder.ancestors().find(is_project) {
            let sources = SOURCE_FOLDERS.map(|name| project.join(name));
            let holds_script = |source: &PathBuf| folder == project || script.starts_with(source);
            self.found.paths.extend(sources.into_iter().filter(holds_script));
        }
        if extensions.contains(&"js") {
            for above in folder.ancestors() {
                self.add(above, &["node_modules", "package.json"]);
            }
        }
    }
}

fn outermost_node_modules(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|folder| name_of(folder) == "node_modules").last()
}
