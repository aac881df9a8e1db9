//! The sandbox on macOS: Seatbelt, through the system's `sandbox-exec`.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use moorline_core::policy::Network;
use moorline_core::policy::sandbox::{Layout, seatbelt_profile};

use super::prepare::{Prepared, PrivateFolders, unusable};
use super::process::{Failure, Process, spawn_plain};
use crate::launch::Launch;
use crate::os::Pipes;
use crate::task::blocking;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Prints `denied` only if a shell runs, and can neither read `$1`, open `$2` for writing, nor signal `$3`.
const PROBE_SCRIPT: &str = r#"(: <"$1") || (: >>"$2") || kill -0 "$3" || echo denied"#;

pub(super) async fn spawn(prepared: &Prepared) -> Result<(Process, Pipes), Failure> {
    let broken = |error| unusable(&std::env::temp_dir(), &error);
    let folder = tempfile::Builder::new()
        .prefix("moorline-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .map_err(broken)?;
    let real_folder = folder.path().canonicalize().map_err(broken)?;
    let private = PrivateFolders::inside(&real_folder);
    furnish(&private, &prepared.layout).map_err(broken)?;

    let has_network = prepared.sandbox.network != Network::default();
    let own = [private.home.as_path(), &private.temporary];
    // A profile with many areas would be too long for an argument.
    let profile = real_folder.join("profile.sb");
    std::fs::write(&profile, seatbelt_profile(&prepared.layout, &prepared.cwd, &own, has_network))
        .map_err(broken)?;

    let mut confined = Command::new(SANDBOX_EXEC);
    confined.arg("-f").arg(&profile).arg("/bin/sh");
    let (unreadable, unwritable) = (prepared.unreadable.clone(), prepared.unwritable.clone());
    blocking(move || Ok(probe(confined, &unreadable, &unwritable)))
        .await?
        .map_err(Failure::Unavailable)?;

    let server = prepared.launch(Some(&private));
    let wrapper = Launch { program: SANDBOX_EXEC.into(), args: Vec::new(), ..server.clone() };
    let mut command = wrapper.command(&prepared.cwd);
    command.arg("-f").arg(&profile).arg(&server.program).args(&server.args);
    Ok(spawn_plain(command, Some(folder))?)
}

fn furnish(private: &PrivateFolders, layout: &Layout) -> io::Result<()> {
    std::fs::create_dir(&private.home)?;
    std::fs::create_dir(&private.temporary)?;
    for (path, target) in &layout.home_links {
        let link = private.home.join(path);
        std::fs::create_dir_all(link.parent().unwrap_or(&private.home))?;
        std::os::unix::fs::symlink(target, link)?;
    }
    Ok(())
}

/// Runs the probe in `shell`. The error says what is missing.
fn probe(mut shell: Command, unreadable: &Path, unwritable: &Path) -> Result<(), String> {
    shell.args(["-c", PROBE_SCRIPT, "probe"]).args([unreadable, unwritable]);
    shell.arg(std::process::id().to_string()).env_clear().current_dir("/").stdin(Stdio::null());
    let output = shell.output().map_err(|error| format!("{SANDBOX_EXEC} does not run: {error}"))?;
    if output.stdout == b"denied\n" {
        return Ok(());
    }
    if output.status.success() {
        return Err("Seatbelt did not deny a probe that the sandbox forbids".to_owned());
    }
    let said = moorline_core::text::excerpt(String::from_utf8_lossy(&output.stderr).trim(), 300);
    Err(format!("{SANDBOX_EXEC} failed ({}): {said}", output.status))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_fails_a_sandbox_that_denies_nothing_or_runs_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let outcome = |shell| probe(Command::new(shell), file.path(), file.path()).unwrap_err();
        assert!(outcome("/bin/sh").contains("did not deny"));
        assert!(outcome("false").contains("failed"));
        assert!(outcome("/no/such/program").contains("does not run"));
    }
}
