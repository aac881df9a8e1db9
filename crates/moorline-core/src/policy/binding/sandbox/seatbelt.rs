//! A layout as a profile for Seatbelt, the sandbox of macOS. In a profile, the last matching rule wins.

use std::path::Path;

use super::areas::Access;
use super::layout::Layout;
use super::settings::{FILE_NAMES, FOLDER_NAMES};

/// What any program needs. Of `kern.*`, the arguments and variables of other processes are left out.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.ngroups" "kern.usrstack64"
    "kern.version" "sysctl.proc_cputype" "sysctl.proc_translated" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero"))
(allow file-read* file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"#;

/// IP sockets, name lookups and certificate checks, and no other Unix socket.
const ANY_NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.networkd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// The profile for a server that runs in `cwd`, with either no network or all of it. `private` are
/// its own home and temporary folder.
pub fn seatbelt_profile(
    layout: &Layout,
    cwd: &Path,
    private: &[&Path],
    has_network: bool,
) -> String {
    let mut profile = BASE.to_owned();
    if has_network {
        profile.push_str(ANY_NETWORK);
    }
    // `getcwd` opens the folder.
    profile.push_str(&format!("(allow file-read* (literal {}))\n", string(cwd)));
    let private = private.iter().map(|folder| (*folder, Access::Write));
    for (path, access) in layout.areas.iter().chain(private) {
        let folder = string(path.parent().unwrap_or(path));
        let path = string(path);
        let (reading, writing) = match access {
            Access::Hidden => ("deny", "deny"),
            Access::Read => ("allow", "deny"),
            Access::Write => ("allow", "allow"),
        };
        if access != Access::Hidden {
            // Python lists a script's folder to find the modules beside it.
            profile.push_str(&format!("(allow file-read-data (literal {folder}))\n"));
        }
        profile.push_str(&format!(
            "({reading} file-read* file-read-data file-map-executable (subpath {path}))\n\
             ({writing} file-write* file-link (subpath {path}))\n\
             (deny file-write-unlink (literal {path}))\n"
        ));
    }
    // Seatbelt goes by names, so it can also refuse settings that do not exist yet.
    let names: Vec<_> =
        FILE_NAMES.iter().chain(&FOLDER_NAMES).map(|it| it.replace('.', r"\.")).collect();
    profile.push_str(&format!("(deny file-write* (regex #\"/({})$\"))\n", names.join("|")));
    profile
}

/// `path` as a string of the profile's language.
fn string(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_area_comes_after_the_one_that_holds_it() {
        let mut layout = Layout::default();
        layout.areas.grant(Path::new("/p"), Access::Write);
        layout.areas.lower(Path::new("/p/a/state"), Access::Hidden);
        let profile = seatbelt_profile(&layout, Path::new("/p"), &[], false);
        let at = |rule: &str| profile.find(rule).unwrap();
        assert!(
            at(r#"(allow file-write* file-link (subpath "/p/a"))"#)
                < at(r#"(deny file-write* file-link (subpath "/p/a/state"))"#)
        );
        assert!(at("(deny default)") < at(r#"(deny file-write-unlink (literal "/p/a"))"#));
        assert!(!profile.contains("network"));
        assert!(seatbelt_profile(&layout, Path::new("/p"), &[], true).contains("network-outbound"));
    }

    #[test]
    fn a_path_cannot_add_a_rule() {
        assert_eq!(string(Path::new(r#"/a\"))(allow default)"#)), r#""/a\\\"))(allow default)""#);
    }
}
