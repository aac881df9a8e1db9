//! Resolving, installing and starting a Python package, with uv or else with pip.
//!
//! Only wheels are used. A source distribution would have to run to say what it depends on, and would
//! fetch build tools that no pin covers.

use std::path::{Path, PathBuf};

use moorline_core::launcher::{Tool, normalize_name};
use moorline_core::package::{PythonSet, PythonVersion};
use moorline_core::text::quote;

use super::job::{Job, first_bytes, program_in};
use super::pip::Pip;
use super::uv::Uv;
use super::venv::{executables, interpreter, platform};
use crate::Result;
use crate::launch::Launch;

enum Installer<'a> {
    Uv(Uv<'a>),
    Pip(Pip<'a>),
}

impl<'a> Installer<'a> {
    /// pipx uses uv where there is one, and so does this: only uv resolves for all platforms at once.
    async fn find(job: &'a Job<'a>, scratch: &'a Path) -> Result<Self> {
        if job.launcher.tool != Tool::Pipx {
            return Ok(Self::Uv(Uv::new(job, job.require_tool("uv")?, scratch)?));
        }
        let pip = Pip::find(job, scratch).await?;
        Ok(match job.find_tool("uv") {
            Some(program) => Self::Uv(Uv::new(job, program, scratch)?.in_place_of(&pip)),
            None => Self::Pip(pip),
        })
    }
}

pub(super) async fn resolve(job: &Job<'_>, scratch: &Path) -> Result<PythonSet> {
    match Installer::find(job, scratch).await? {
        Installer::Uv(uv) => uv.resolve().await,
        Installer::Pip(pip) => pip.resolve().await,
    }
}

pub(super) async fn install(
    job: &Job<'_>,
    set: &PythonSet,
    folder: &Path,
    scratch: &Path,
) -> Result<()> {
    if let Some(pinned) = set.platform.as_ref().filter(|pinned| **pinned != platform()) {
        return Err(job.unpinnable(&format!(
            "its pin holds only for {}. With uv installed, {} makes one for every platform",
            quote(pinned),
            job.update_command()
        )));
    }
    let requirements = scratch.join("requirements.txt");
    job.write(&requirements, &set.requirements())?;
    let installer = Installer::find(job, scratch).await?;
    let version = match &installer {
        Installer::Uv(uv) => uv.create_environment_for(set, folder).await?,
        Installer::Pip(pip) => pip.create_environment(folder).await?,
    };
    check_version(job, set, version)?;
    match &installer {
        Installer::Uv(uv) => uv.install(&requirements, folder).await?,
        Installer::Pip(pip) => pip.install(&requirements, folder).await?,
    }
    // Bytecode is part of what is recorded, so it is all written now. With `-S`, Python runs no `.pth`
    // file of a package. A file that does not compile fails later if it is ever imported.
    let mut compile = job.tool(&interpreter(folder), scratch);
    compile.args([
        "-I",
        "-S",
        "-m",
        "compileall",
        "-qq",
        "-j0",
        "--invalidation-mode=unchecked-hash",
    ]);
    compile.arg(folder.join(if cfg!(windows) { "Lib" } else { "lib" }));
    job.run(compile).await?;
    Ok(())
}

fn check_version(job: &Job<'_>, set: &PythonSet, version: PythonVersion) -> Result<()> {
    if set.suits(version) {
        return Ok(());
    }
    Err(job.unpinnable(&format!(
        "its pin is for Python {}, and this is Python {version}. Install that version, or run {}",
        set.python,
        job.update_command()
    )))
}

/// The executables that the package `name` has installed, from its `RECORD`.
fn scripts_of(name: &str, folder: &Path) -> Vec<PathBuf> {
    let children = |folder: PathBuf| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
    };
    let libraries = children(folder.join("lib")).chain([folder.join("Lib")]);
    let is_own = |path: &PathBuf| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        file.ends_with(".dist-info")
            && file.split('-').next().map(normalize_name).as_deref() == Some(name)
    };
    let metadata =
        libraries.flat_map(|library| children(library.join("site-packages"))).find(is_own);
    let record =
        metadata.and_then(|it| std::fs::read_to_string(it.join("RECORD")).ok()).unwrap_or_default();
    let paths = record
        .lines()
        .filter_map(|line| line.split(',').next())
        .filter(|path| path.starts_with("../"));
    let scripts =
        paths.filter_map(|path| Some(executables(folder).join(Path::new(path).file_name()?)));
    scripts.filter(|script| script.is_file()).collect()
}

/// The executable that the command names, else the package's one of the same name.
fn executable(job: &Job<'_>, folder: &Path) -> Result<PathBuf> {
    let package = job
        .launcher
        .packages
        .first()
        .and_then(|package| package.name.as_deref())
        .unwrap_or_default();
    let wanted = job.launcher.executable.as_deref().unwrap_or(package);
    let is_plain_name = !wanted.contains(['/', '\\']);
    if let Some(found) =
        program_in(&executables(folder), wanted.trim_end_matches(".exe")).filter(|_| is_plain_name)
    {
        return Ok(found);
    }
    let scripts = scripts_of(package, folder);
    let stem =
        |script: &PathBuf| script.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let respelled =
        scripts.iter().find(|script| normalize_name(&stem(script)) == normalize_name(wanted));
    // pipx runs a package's only executable, whatever its name.
    let only = scripts.first().filter(|_| scripts.len() == 1 && job.launcher.tool == Tool::Pipx);
    respelled.or(only).cloned().ok_or_else(|| {
        let names: Vec<_> = scripts.iter().map(|script| quote(&stem(script))).collect();
        let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        job.unpinnable(&format!(
            "{} is not an executable of {}, which has {names}",
            quote(wanted),
            quote(package)
        ))
    })
}

/// Whether a file starts as the scripts do that pip and uv write, for a short path or a long one.
fn is_python_script(path: &Path) -> bool {
    let start = first_bytes(path);
    let mut lines = start.lines();
    let shebang = lines.next().filter(|line| line.starts_with("#!"));
    shebang.is_some_and(|line| {
        line.contains("python") || lines.next().is_some_and(|it| it.starts_with("'''exec'"))
    })
}

pub(super) fn launch(job: &Job<'_>, folder: &Path) -> Result<Launch> {
    let (mut program, mut args) = (executable(job, folder)?, job.launcher.args.clone());
    // A script names its interpreter by a path that is wrong once the state folder has been copied.
    if is_python_script(&program) {
        args.insert(0, program.to_string_lossy().into_owned());
        program = interpreter(folder);
    }
    let mut launch = job.launch(folder, &executables(folder), program, args);
    launch.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    Ok(launch)
}
