//! The sandbox on Linux: a layout as the mounts of a new root, and a relay for its network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use moorline_core::policy::Network;
use moorline_core::policy::sandbox::{Access, Gate};
use moorline_sandbox::{Mount, Plan, Probe};

use super::prepare::{Prepared, PrivateFolders, unusable};
use super::process::{Failure, Process, not_started};
use crate::net::{Context, Relay};
use crate::os::{NamespaceTree, Pipes};
use crate::task::blocking;

/// Holds the private home and temporary folder.
const PRIVATE_FOLDER: &str = "/.moorline";
/// Some programs write here whatever `TMPDIR` says.
const SCRATCH_FOLDERS: [&str; 2] = ["/tmp", "/dev/shm"];
const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

type Mounts = BTreeMap<PathBuf, Mount>;

pub(super) async fn spawn(
    prepared: &Prepared,
    context: &Context,
) -> Result<(Process, Pipes), Failure> {
    let gate = match &prepared.sandbox.network {
        Network::Any => None,
        Network::Only(hosts) => Some(Gate::new(hosts)),
    };
    let private = PrivateFolders::inside(Path::new(PRIVATE_FOLDER));
    let mut plan = Plan {
        mounts: mounts(prepared, &private),
        cwd: prepared.cwd.clone(),
        network: gate.as_ref().map(|gate| moorline_sandbox::Network {
            listeners: gate.listeners(),
            unbound: gate.later_listeners(),
        }),
        probe: Probe {
            unreadable: prepared.unreadable.clone(),
            unwritable: prepared.unwritable.clone(),
        },
    };
    let launch = prepared.launch(Some(&private));
    let command = launch.command(&prepared.cwd);
    let outcome = blocking(move || {
        if plan.network.is_some() {
            plan.mounts.extend(resolver_settings());
        }
        Ok(moorline_sandbox::spawn(command, &plan))
    });

    let advice =
        "Check that it runs in a terminal, and that its `sandbox` can `read` all that it needs.";
    let broken = |error| Failure::Other(not_started(launch.program.as_os_str(), &error, advice));
    let mut started = outcome.await?.map_err(|failure| match failure {
        moorline_sandbox::Failure::Unavailable(missing) => Failure::Unavailable(missing),
        moorline_sandbox::Failure::Path(path, error) => Failure::Other(unusable(&path, &error)),
        moorline_sandbox::Failure::Program(error) => broken(error),
    })?;
    let sockets = started.sockets.take();
    let (tree, pipes) = NamespaceTree::new(started).map_err(broken)?;
    let relay = gate.zip(sockets).map(|(gate, sockets)| {
        Relay::start(gate, sockets, prepared.secrets.clone(), context.clone())
    });
    Ok((Process::Namespaces { tree, _relay: relay.transpose().map_err(broken)? }, pipes))
}

fn mounts(prepared: &Prepared, private: &PrivateFolders) -> Mounts {
    let layout = &prepared.layout;
    let mut mounts = Mounts::from([(prepared.cwd.clone(), Mount::Folder)]);
    mounts.extend(DEVICES.map(|path| (path.into(), Mount::Shared { writable: false })));
    mounts.extend(DEVICE_LINKS.map(|(path, target)| (path.into(), Mount::Link(target.into()))));
    mounts.extend(SCRATCH_FOLDERS.map(|path| (path.into(), Mount::Private)));
    mounts.extend([&private.home, &private.temporary].map(|path| (path.clone(), Mount::Private)));
    for (path, target) in &layout.home_links {
        mounts.insert(private.home.join(path), Mount::Link(target.clone()));
    }
    for (path, target) in &layout.links {
        mounts.insert(path.clone(), Mount::Link(target.clone()));
    }
    for (path, access) in layout.areas.iter() {
        let mount = match access {
            Access::Hidden if path.is_dir() => Mount::Empty { listable: false },
            Access::Hidden => Mount::File(None),
            Access::Read => Mount::Shared { writable: false },
            Access::Write => Mount::Shared { writable: true },
        };
        mounts.insert(path.to_owned(), mount);
    }
    mounts.retain(|path, _| !path.starts_with("/proc"));
    mounts.extend([("/proc".into(), Mount::Processes), ("/dev/pts".into(), Mount::Terminals)]);
    for scratch in SCRATCH_FOLDERS {
        seal_folders_in(Path::new(scratch), &mut mounts);
    }
    mounts
}

/// Makes the folders that lead to a grant below `scratch` read-only. A file that is written to
/// `/tmp/project` must fail, and not seem to be saved and then vanish.
fn seal_folders_in(scratch: &Path, mounts: &mut Mounts) {
    if mounts.get(scratch) != Some(&Mount::Private) {
        return;
    }
    let top = |path: &PathBuf| Some(scratch.join(path.strip_prefix(scratch).ok()?.iter().next()?));
    for folder in mounts.keys().filter_map(top).collect::<Vec<_>>() {
        if matches!(mounts.get(&folder), None | Some(Mount::Folder)) {
            mounts.insert(folder, Mount::Empty { listable: true });
        }
    }
}

/// Files that send every lookup to the relay. A missing one has a default that does so too.
fn resolver_settings() -> Mounts {
    let machine = rustix::system::uname();
    let hosts = format!("127.0.0.1 localhost {}\n", machine.nodename().to_string_lossy());
    let settings = [
        ("/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\n".to_owned()),
        ("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".to_owned()),
        ("/etc/hosts", hosts),
    ];
    settings
        .into_iter()
        .filter_map(|(path, text)| {
            Some((std::fs::canonicalize(path).ok()?, Mount::File(Some(text))))
        })
        .collect()
}
