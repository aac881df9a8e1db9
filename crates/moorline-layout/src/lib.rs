//! Has the linker put the functions that each call runs next to each other.
//!
//! A call runs some two hundred functions once or twice each. Left where the compiler put them, each
//! is on a page of its own, and finding those pages takes a good part of the call's time. The
//! functions of an idle proxy follow, so that it keeps few pages mapped.
//!
//! `scripts/list-hot-functions` writes the list. A name that no longer exists does no harm.
//!
//! This crate serves Moorline's build scripts, and its items may change in any release.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each line is the start of a symbol, up to its hash.
const HOT_FUNCTIONS: &str = include_str!("../hot-functions.txt");

/// Call this from the build script of a program or a shared library. It acts only on an optimised
/// build for Linux, and only if the linker takes the script, which gold does not.
pub fn group_hot_functions() {
    let variable = |name| env::var(name).unwrap_or_default();
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("OPT_LEVEL") == "0" {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\u{1f}'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if let Ok(Some(argument)) = link_argument(&PathBuf::from(variable("OUT_DIR")), rustc) {
        println!("cargo::rustc-link-arg={argument}");
    }
}

/// Writes the linker script to `folder`. Returns the argument that names it, if `rustc` can link an
/// empty program with that.
fn link_argument(folder: &Path, mut rustc: Command) -> io::Result<Option<String>> {
    let (script, program) = (folder.join("layout.ld"), folder.join("empty.rs"));
    fs::write(&script, linker_script())?;
    fs::write(&program, "fn main() {}")?;
    let argument = format!("-T{}", script.display());
    rustc.arg(program).arg("--out-dir").arg(folder).arg(format!("-Clink-arg={argument}"));
    Ok(rustc.output()?.status.success().then_some(argument))
}

/// Each function has a section of its own. Profile-guided optimisation adds `.hot` to the names of some.
fn linker_script() -> String {
    let patterns =
        HOT_FUNCTIONS.lines().map(|name| format!("*(.text.{name}* .text.hot.{name}*)\n"));
    format!(
        "SECTIONS {{ .text.hot : {{\n{}}} }} INSERT BEFORE .text;\n",
        String::from_iter(patterns)
    )
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_used_only_with_a_linker_that_takes_it() {
        let folder = tempfile::Builder::new().prefix("a folder, with a comma").tempdir().unwrap();
        assert!(link_argument(folder.path(), Command::new("rustc")).unwrap().is_some());

        let mut with_failing_linker = Command::new("rustc");
        with_failing_linker.arg("-Clinker=false");
        assert_eq!(link_argument(folder.path(), with_failing_linker).unwrap(), None);
    }
}
