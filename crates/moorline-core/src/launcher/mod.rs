//! The one parser of command lines that fetch a package and run it, such as `npx -y NAME`.
//!
//! `check`, `init` and the package pin all read a command through [`parse`] or [`pinnable`].

mod container;
mod npm;
mod obstacle;
mod options;
mod python;

use serde::{Deserialize, Serialize};

pub use obstacle::Obstacle;
pub use python::normalize_name;

/// The program that fetches and runs a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// `npx` or `npm exec`.
    Npm,
    /// `uvx` or `uv tool run`.
    Uv,
    /// `pipx run`.
    Pipx,
    /// `bunx`, `pnpm dlx` or `yarn dlx`.
    OtherNode,
    /// `docker run` or `podman run`. Its package is an image.
    Container,
}

/// The kind of registry that a pinned package comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    /// An npm registry.
    Npm,
    /// A Python package index.
    Python,
}

/// A package as a command asks for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    /// The word of the command line. A URL may hold a secret.
    pub written: String,
    /// Its name in the registry, or `None` for a path, a URL or a repository.
    pub name: Option<String>,
    /// The request in one spelling, which the ecosystem's resolver takes.
    pub requirement: String,
    /// Whether it names one release: `db@1.2.3` does, and `db@1` does not.
    pub is_exact: bool,
}

impl Package {
    /// Something that does not come from a registry.
    fn elsewhere(written: &str) -> Self {
        let written = written.to_owned();
        Self { requirement: written.clone(), written, name: None, is_exact: false }
    }
}

/// A launcher's command line, taken apart.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launcher {
    /// Which launcher it is.
    pub tool: Tool,
    /// The launcher as it is written after `cmd /c`, if it is started that way.
    pub behind_cmd: Option<String>,
    /// What it installs, the server's own package first.
    pub packages: Vec<Package>,
    /// The executable to run, where the command names it apart from the package.
    pub executable: Option<String>,
    /// The server's own arguments.
    pub args: Vec<String>,
    /// The options that say where packages come from, as the installer takes them. They may hold
    /// credentials.
    pub source_options: Vec<String>,
    /// The options that matter only while versions are chosen.
    pub resolve_options: Vec<String>,
    /// The value of `--python`.
    pub python: Option<String>,
    /// The value of npm's `--node-options`.
    pub node_options: Option<String>,
    /// Whether npm's `--yes` says that the package is meant to be downloaded.
    pub expects_download: bool,
    /// Why it cannot be pinned, if it cannot.
    pub obstacle: Option<Obstacle>,
}

impl Launcher {
    fn new(tool: Tool) -> Self {
        Self {
            tool,
            behind_cmd: None,
            packages: Vec::new(),
            executable: None,
            args: Vec::new(),
            source_options: Vec::new(),
            resolve_options: Vec::new(),
            python: None,
            node_options: None,
            expects_download: false,
            obstacle: None,
        }
    }

    /// The ecosystem of its packages, if they are of one that can be pinned.
    pub fn ecosystem(&self) -> Option<Ecosystem> {
        match self.tool {
            Tool::Npm => Some(Ecosystem::Npm),
            Tool::Uv | Tool::Pipx => Some(Ecosystem::Python),
            Tool::OtherNode | Tool::Container => None,
        }
    }

    /// Notes a reason against pinning. The first one is kept.
    fn refuse(&mut self, obstacle: Obstacle) {
        self.obstacle.get_or_insert(obstacle);
    }
}

/// Reads a command as a launcher's. `None` means that it is not one.
pub fn parse(program: &str, args: &[impl AsRef<str>]) -> Option<Launcher> {
    let args: Vec<&str> = args.iter().map(AsRef::as_ref).collect();
    if let Some(launcher) = parse_direct(program, &args) {
        return Some(launcher);
    }
    if is_cmd(program)
        && let Some(launcher) = parse_behind_cmd(&args)
    {
        return Some(launcher);
    }
    // Another program may start the launcher, as `wsl npx …` and `sh -c "npx …"` do.
    let words: Vec<&str> = args.iter().flat_map(|arg| arg.split_whitespace()).collect();
    let mut rest = words.as_slice();
    while let Some((word, after)) = rest.split_first() {
        if let Some(mut launcher) = parse_direct(word, after) {
            launcher.obstacle = Some(Obstacle::Wrapped(program_name(program)));
            return Some(launcher);
        }
        rest = after;
    }
    None
}

/// Reads a command whose package can be pinned, or says why it cannot be.
pub fn pinnable(program: &str, args: &[impl AsRef<str>]) -> Result<Launcher, Obstacle> {
    let launcher = parse(program, args).ok_or(Obstacle::NotALauncher)?;
    match launcher.obstacle {
        Some(obstacle) => Err(obstacle),
        None => Ok(launcher),
    }
}

/// Whether `program` is the command interpreter of Windows.
pub fn is_cmd(program: &str) -> bool {
    program_name(program) == "cmd"
}

/// Whether `program` is a launcher only with certain arguments, as `uv` is with `tool run`.
pub(crate) fn takes_subcommand(program: &str) -> bool {
    matches!(program_name(program).as_str(), "npm" | "uv" | "pipx" | "cmd")
}

/// `npx` for `C:\Node\NPX.CMD`. Both kinds of slash count on every system, since a policy is shared.
fn program_name(program: &str) -> String {
    let file = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    match file.rsplit_once('.') {
        Some((stem, "exe" | "cmd" | "bat" | "ps1")) => stem.to_owned(),
        _ => file,
    }
}

fn parse_direct(program: &str, args: &[&str]) -> Option<Launcher> {
    let mut launcher = match (program_name(program).as_str(), args) {
        ("npx", _) => npm::npx(Tool::Npm, args),
        ("npm", _) => npm::npm_exec(args)?,
        ("bunx" | "pnpx", rest)
        | ("bun", ["x", rest @ ..])
        | ("pnpm" | "yarn", ["dlx", rest @ ..]) => {
            let mut launcher = npm::npx(Tool::OtherNode, rest);
            launcher.obstacle = Some(Obstacle::OtherLauncher(program_name(program)));
            launcher
        }
        ("uvx", _) => python::uv(args, &[])?,
        ("uv", _) => python::uv(args, &["tool", "run"])?,
        ("pipx", _) => python::pipx(args)?,
        ("docker" | "podman" | "nerdctl", _) => container::run(args)?,
        _ => return None,
    };
    if let Some(package) = launcher.packages.iter().find(|package| package.name.is_none()) {
        launcher.refuse(Obstacle::NotFromRegistry(package.written.clone()));
    }
    if launcher.packages.is_empty() {
        launcher.refuse(Obstacle::NoPackage);
    }
    Some(launcher)
}

/// The arguments of `cmd`: its switches, `/c`, and a command in several words or in one.
fn parse_behind_cmd(args: &[&str]) -> Option<Launcher> {
    let is_switch =
        |word: &&&str| ["/d", "/s", "/q"].iter().any(|it| word.eq_ignore_ascii_case(it));
    let switches = args.iter().take_while(is_switch).count();
    let (run, command) = args.get(switches..)?.split_first()?;
    if !run.eq_ignore_ascii_case("/c") {
        return None;
    }
    let words: Vec<&str> = match command {
        [line] => line.split_whitespace().collect(),
        words => words.to_vec(),
    };
    let (program, rest) = words.split_first()?;
    let mut launcher = parse_direct(program, rest)?;
    launcher.behind_cmd = Some((*program).to_owned());
    if words.iter().any(|word| word.contains(['&', '|', '<', '>', '^', '%', '"'])) {
        launcher.obstacle = Some(Obstacle::ShellSyntax);
    }
    Some(launcher)
}
