//! Resolving, installing and starting an npm package.

use std::path::{Path, PathBuf};
use std::process::Output;

use moorline_core::package::{NpmPackage, NpmPlatform, NpmTree};
use moorline_core::text::quote;
use serde_json::Value;
use tokio::process::Command;

use super::job::{Job, first_bytes, program_in};
use crate::Result;
use crate::launch::Launch;

/// These override whatever the user has configured for other projects.
const FIXED_OPTIONS: [&str; 10] = [
    "--global=false",
    "--location=project",
    "--workspaces=false",
    "--package-lock=true",
    "--bin-links=true",
    "--dry-run=false",
    "--audit=false",
    "--fund=false",
    "--update-notifier=false",
    "--logs-max=0",
];

/// Prints this machine as an [`NpmPlatform`].
const PLATFORM_SCRIPT: &str = "process.report.excludeNetwork = true; JSON.stringify({os: process.platform, \
    cpu: process.arch, libc: process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl'})";

/// npm, at work in one folder.
struct Npm<'a> {
    job: &'a Job<'a>,
    program: PathBuf,
    folder: &'a Path,
}

impl<'a> Npm<'a> {
    /// npm reads the `.npmrc` of the project that it runs in, so the folder gets a link to the one that
    /// the launcher would have read.
    fn new(job: &'a Job<'a>, folder: &'a Path) -> Result<Self> {
        if let Some(settings) = project_settings(job.command.cwd()) {
            link(&settings, &folder.join(".npmrc")).map_err(|error| {
                job.failure(&format!("{} cannot be linked: {error}.", settings.display()))
            })?;
        }
        Ok(Self { job, program: job.require_tool("npm")?, folder })
    }

    /// An npm command that runs no code of any package, and reports in JSON.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.job.tool(&self.program, self.folder);
        command.args(args).args(&self.job.launcher.source_options).args(FIXED_OPTIONS);
        command.args(["--ignore-scripts", "--json"]);
        // Fetching from a repository can run its `prepare` script. Older releases know only the second setting.
        command
            .env("npm_config_allow_git", "none")
            .env("npm_config_git", self.folder.join("no-git-dependencies"));
        // By default npm takes 70 seconds to give up on a registry, and a host gives up on the guard before that.
        for (name, value) in [
            ("npm_config_fetch_retry_mintimeout", "500"),
            ("npm_config_fetch_retry_maxtimeout", "3000"),
        ] {
            if self.job.variable(name).is_none() {
                command.env(name, value);
            }
        }
        command
    }

    /// Runs a command, and turns npm's error code into the right error.
    async fn run(&self, what: &str, command: Command) -> Result<Value> {
        let output = self.job.run(command).await?;
        let reply = json_of(&output);
        if output.status.success() {
            return Ok(reply);
        }
        let report = self.job.report(what, &output);
        Err(match reply.pointer("/error/code").and_then(Value::as_str) {
            Some("EINTEGRITY") => self.job.other_bytes(&report),
            Some("EALLOWGIT") => {
                self.job.unpinnable(&format!("a dependency comes from a git repository. {report}"))
            }
            _ => self.job.failure(&report),
        })
    }

    /// The SHA-512 of the archive that the registry delivers now for a package.
    async fn digest(&self, folder: &str, package: &NpmPackage) -> Result<Option<String>> {
        let mut command = self.command(&["pack"]);
        command.args(["--dry-run", "--", &package.spec(folder)]);
        let reply = self.run("`npm pack`", command).await?;
        let item = reply.get(0).or_else(|| reply.as_object()?.values().next());
        Ok(item.and_then(|item| item.get("integrity")?.as_str()).map(str::to_owned))
    }

    /// npm leaves out an optional package whose digest is wrong, and says nothing.
    async fn check_skipped(&self, tree: &NpmTree) -> Result<()> {
        let mut skipped: Vec<_> = tree.packages.iter().collect();
        skipped.retain(|(folder, package)| {
            package.optional && !package.in_bundle && !self.folder.join(folder).exists()
        });
        if skipped.is_empty() {
            return Ok(());
        }
        let mut node = self.job.tool(&node(self.job)?, self.folder);
        node.args(["-p", PLATFORM_SCRIPT]);
        let platform: NpmPlatform =
            serde_json::from_str(&self.job.output_of("`node`", node).await?).map_err(|error| {
                self.job.failure(&format!("`node` did not name its platform: {error}."))
            })?;
        for (folder, package) in skipped.into_iter().filter(|(_, package)| package.suits(&platform))
        {
            match self.digest(folder, package).await {
                Ok(Some(digest)) if Some(digest.as_str()) != package.strong_digest() => {
                    let name = quote(package.name(folder));
                    return Err(self.job.other_bytes(&format!(
                        "They are those of its optional dependency {name}."
                    )));
                }
                Err(error) if error.is_refusal() => return Err(error),
                // As under `npx`, the server may do without it.
                Ok(_) | Err(_) => {}
            }
        }
        Ok(())
    }

    /// Whether the user's settings let packages run scripts. It is asked apart, since a sandbox hides them.
    async fn scripts_are_on(&self) -> Result<bool> {
        let mut command = self.job.tool(&self.program, self.folder);
        command.args(["config", "get", "ignore-scripts"]).args(&self.job.launcher.source_options);
        command.args(["--workspaces=false", "--update-notifier=false", "--json=false"]);
        Ok(self.job.output_of("`npm config`", command).await?.trim() != "true")
    }

    /// Runs the install scripts, now that every digest has been checked.
    async fn run_scripts(&self, tree: &NpmTree) -> Result<()> {
        let mut with_scripts: Vec<_> = tree.packages.iter().collect();
        with_scripts.retain(|(folder, package)| {
            let folder = self.folder.join(folder);
            package.has_install_script && folder.exists() || folder.join("binding.gyp").exists()
        });
        if with_scripts.is_empty() || !self.scripts_are_on().await? {
            return Ok(());
        }
        // The project may be a stranger's checkout, and its settings can name a shell or code to load.
        self.forget_settings();
        let (optional, required): (Vec<_>, Vec<_>) =
            with_scripts.into_iter().partition(|(_, it)| it.optional);
        for (folder, _) in optional {
            // As npm does, drop an optional package that cannot be built.
            if !self.rebuild(&[folder]).await?.status.success() {
                let _ = std::fs::remove_dir_all(self.folder.join(folder));
            }
        }
        if required.is_empty() {
            return Ok(());
        }
        let output =
            self.rebuild(&required.iter().map(|(folder, _)| *folder).collect::<Vec<_>>()).await?;
        let what = if self.job.is_sandboxed() {
            "an install script, in the server's sandbox,"
        } else {
            "an install script"
        };
        if output.status.success() {
            Ok(())
        } else {
            Err(self.job.failure(&self.job.report(what, &output)))
        }
    }

    async fn rebuild(&self, folders: &[&String]) -> Result<Output> {
        let mut args: Vec<String> =
            ["rebuild"].into_iter().chain(FIXED_OPTIONS).map(str::to_owned).collect();
        args.extend(folders.iter().map(|folder| format!("./{folder}")));
        let mut launch =
            Launch { program: self.program.clone(), args, ..Launch::of(self.job.command) };
        // In a sandbox, node-gyp could not download Node's headers. Most installations include them.
        let prefix = dunce::canonicalize(node(self.job)?)
            .ok()
            .and_then(|node| Some(node.parent()?.parent()?.to_owned()));
        if let Some(prefix) =
            prefix.filter(|it| self.job.is_sandboxed() && it.join("include/node/node.h").is_file())
        {
            launch.env.insert("npm_config_nodedir".into(), prefix.into());
        }
        self.job.run_package_code(&launch, self.folder).await
    }

    fn forget_settings(&self) {
        let _ = std::fs::remove_file(self.folder.join(".npmrc"));
    }
}

/// npm may print lines of a summary before its JSON.
fn json_of(output: &Output) -> Value {
    let text = String::from_utf8_lossy(&output.stdout);
    let start = text.find(['{', '[']).unwrap_or_default();
    serde_json::from_str(text.get(start..).unwrap_or_default()).unwrap_or_default()
}

/// The `.npmrc` of the project that `cwd` is in.
fn project_settings(cwd: &Path) -> Option<PathBuf> {
    let is_project = |folder: &&Path| {
        folder.join("package.json").is_file() || folder.join("node_modules").is_dir()
    };
    let mut projects: Vec<_> = cwd.ancestors().filter(is_project).collect();
    if projects.is_empty() {
        projects.push(cwd);
    }
    // A member of a workspace has the settings of the workspace's root.
    projects.into_iter().map(|folder| folder.join(".npmrc")).find(|file| file.is_file())
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// A symbolic link takes a privilege on Windows.
#[cfg(not(unix))]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::fs::hard_link(target, link).or_else(|_| std::fs::copy(target, link).map(drop))
}

/// The Node that `#!/usr/bin/env node` means.
fn node(job: &Job<'_>) -> Result<PathBuf> {
    job.find_on_path("node").map_or_else(|| job.require_tool("node"), Ok)
}

/// Without `--yes`, `npx NAME` usually means a project's own executable. A registry may have a
/// stranger's package of that name, and a pin must not bring it in.
fn refuse_local_executable(job: &Job<'_>) -> Result<()> {
    let launcher = &job.launcher;
    let Some(package) = launcher.packages.first().filter(|_| !launcher.expects_download) else {
        return Ok(());
    };
    let mut folders = job.command.cwd().ancestors().map(|folder| folder.join("node_modules/.bin"));
    match folders.find_map(|folder| program_in(&folder, &package.written)) {
        Some(local) if launcher.executable.is_none() => Err(job.unpinnable(&format!(
            "the launcher would run the project's own {}. Add `-y` to mean the registry's package, or use `pin_files`",
            local.display()
        ))),
        _ => Ok(()),
    }
}

/// Has npm choose the versions. It unpacks and runs nothing.
pub(super) async fn resolve(job: &Job<'_>, scratch: &Path) -> Result<NpmTree> {
    refuse_local_executable(job)?;
    let npm = Npm::new(job, scratch)?;
    job.write(&scratch.join("package.json"), r#"{"private": true}"#)?;
    let mut command =
        npm.command(&["install", "--package-lock-only", "--lockfile-version=3", "--prefer-online"]);
    command.args(["--save", "--save-prod", "--save-exact", "--install-strategy=hoisted"]);
    command.args(&job.launcher.resolve_options).arg("--").args(job.requirements());
    npm.run("`npm install`", command).await?;

    let lock = std::fs::read_to_string(scratch.join("package-lock.json")).unwrap_or_default();
    let mut tree = NpmTree::from_lock(&lock).map_err(|why| job.unpinnable(&why))?;
    for (folder, package) in &mut tree.packages {
        if package.strong_digest().is_none() && !package.in_bundle && package.is_archive() {
            package.integrity = npm.digest(folder, package).await?;
        }
    }
    executable(job, &tree)?;
    Ok(tree)
}

/// Has npm fetch and check every package, and only then runs their scripts.
pub(super) async fn install(job: &Job<'_>, tree: &NpmTree, folder: &Path) -> Result<()> {
    let npm = Npm::new(job, folder)?;
    job.write(&folder.join("package.json"), &tree.manifest())?;
    job.write(&folder.join("package-lock.json"), &tree.lock())?;
    let mut command =
        npm.command(&["ci", "--install-strategy=hoisted", "--omit-lockfile-registry-resolved"]);
    // Whether peers are installed was settled by the pin, whatever this machine's settings are.
    command.arg(format!("--legacy-peer-deps={}", !tree.has_peers()));
    npm.run("`npm ci`", command).await?;
    npm.check_skipped(tree).await?;
    npm.run_scripts(tree).await?;
    npm.forget_settings();
    Ok(())
}

/// The name of the executable that the command means, and its file within the installation.
fn executable(job: &Job<'_>, tree: &NpmTree) -> Result<(String, String)> {
    let own = || tree.default_executable(job.launcher.packages.first()?.name.as_deref()?);
    let Some(name) = job.launcher.executable.as_deref().or_else(own) else {
        return Err(job.unpinnable(&format!(
            "{} has no executable, or has several. Name one, as in `npx --package PACKAGE EXECUTABLE`",
            job.requested()
        )));
    };
    let file = tree.executable_file(name).ok_or_else(|| {
        job.unpinnable(&format!("{} is not an executable of {}", quote(name), job.requested()))
    })?;
    Ok((name.to_owned(), file))
}

pub(super) fn launch(job: &Job<'_>, tree: &NpmTree, folder: &Path) -> Result<Launch> {
    let (name, file) = executable(job, tree)?;
    let (executables, file) = (folder.join("node_modules").join(".bin"), folder.join(file));
    let link = program_in(&executables, &name).ok_or_else(|| {
        job.failure(&format!("its executable {} is missing from the package.", quote(&name)))
    })?;
    let mut args = job.launcher.args.clone();
    let is_plain_node =
        first_bytes(&file).lines().next().map(str::trim) == Some("#!/usr/bin/env node");
    let program = if is_plain_node {
        // On Windows the link is a batch file, and `cmd` would read the arguments.
        let script = if cfg!(windows) { file } else { link };
        args.insert(0, script.to_string_lossy().into_owned());
        node(job)?
    } else {
        link
    };
    let mut launch = job.launch(folder, &executables, program, args);
    if let Some(options) = &job.launcher.node_options {
        launch.env.insert("NODE_OPTIONS".into(), options.into());
    }
    Ok(launch)
}
