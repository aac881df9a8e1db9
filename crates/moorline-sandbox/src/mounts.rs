//! The file system of a confined process: an empty root, with the plan's mounts in it.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};

use crate::plan::{Mount, Plan};
use crate::report::{Fault, Place, Stage, at};
use crate::system;

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
const NO_SETUID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
/// Where, in the new root, a file is written before it is mounted.
const SCRATCH_FILE: &CStr = c".scratch";

/// One thing to do at a path.
enum Action {
    MakeFolder,
    MakeFile,
    MakeLink(CString),
    Share {
        source: CString,
        flags: MountAttrFlags,
    },
    Memory {
        mode: &'static CStr,
    },
    Text(Option<String>),
    Processes,
    Terminals,
    /// Makes the mount read-only, now that all its mount points are made.
    Seal,
}

struct Step {
    /// Relative to the new root.
    path: CString,
    action: Action,
}

/// The steps that build the file system, prepared before the fork.
pub struct Mounts {
    steps: Vec<Step>,
    cwd: CString,
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

impl Mounts {
    /// The steps, and the path of each for an error.
    pub fn prepare(plan: &Plan) -> io::Result<(Self, Vec<PathBuf>)> {
        let mut actions = Vec::new();
        let mut made = BTreeSet::from([Path::new("/")]);
        for (path, mount) in &plan.mounts {
            // In a shared folder the name is there already, and nothing may be created.
            if !is_in_shared_folder(path, plan) {
                let missing: Vec<_> =
                    path.ancestors().skip(1).take_while(|above| made.insert(above)).collect();
                actions.extend(missing.into_iter().rev().map(|above| (above, Action::MakeFolder)));
                if made.insert(path) {
                    actions.push((path, creation(path, mount)?));
                }
            }
            actions.extend(mounting(path, mount)?.map(|action| (path.as_path(), action)));
        }
        let sealed = plan.mounts.iter().filter(|(_, mount)| matches!(mount, Mount::Empty { .. }));
        actions.extend(sealed.map(|(path, _)| (path.as_path(), Action::Seal)));

        let paths = actions.iter().map(|(path, _)| path.to_path_buf()).collect();
        let mut steps = Vec::new();
        for (path, action) in actions {
            steps.push(Step { path: c_path(path.strip_prefix("/").unwrap_or(path))?, action });
        }
        Ok((Self { steps, cwd: c_path(&plan.cwd)? }, paths))
    }

    /// Builds the file system, and leaves this process no way back to the machine's.
    pub fn enter(&self) -> std::result::Result<(), Fault> {
        let root = new_root().map_err(at(Stage::FileSystem))?;
        for (index, step) in self.steps.iter().enumerate() {
            step.take(&root).map_err(|error| (Place::Mount(index), error))?;
        }
        pivot(&root).map_err(at(Stage::FileSystem))?;
        rustix::process::chdir(&self.cwd).map_err(|error| (Place::Mount(self.steps.len()), error))
    }
}

fn is_in_shared_folder(path: &Path, plan: &Plan) -> bool {
    let mut above = path.ancestors().skip(1).filter_map(|above| plan.mounts.get(above));
    matches!(above.find(|mount| **mount != Mount::Folder), Some(Mount::Shared { .. }))
}

/// How the name of `mount` is made.
fn creation(path: &Path, mount: &Mount) -> io::Result<Action> {
    Ok(match mount {
        Mount::Link(target) => Action::MakeLink(c_path(target)?),
        Mount::File(_) => Action::MakeFile,
        Mount::Shared { .. } if !path.is_dir() => Action::MakeFile,
        _ => Action::MakeFolder,
    })
}

/// What is mounted on the name.
fn mounting(path: &Path, mount: &Mount) -> io::Result<Option<Action>> {
    Ok(Some(match mount {
        Mount::Shared { writable } => {
            let mut flags = NO_SETUID;
            flags.set(READ_ONLY, !writable);
            flags.set(MountAttrFlags::MOUNT_ATTR_NODEV, !path.starts_with("/dev"));
            Action::Share { source: c_path(path)?, flags }
        }
        Mount::Private => Action::Memory { mode: c"700" },
        Mount::Empty { listable: true } => Action::Memory { mode: c"555" },
        Mount::Empty { listable: false } => Action::Memory { mode: c"111" },
        Mount::File(text) => Action::Text(text.clone()),
        Mount::Processes => Action::Processes,
        Mount::Terminals => Action::Terminals,
        Mount::Link(_) | Mount::Folder => return Ok(None),
    }))
}

impl Step {
    fn take(&self, root: &OwnedFd) -> Result<()> {
        let path = self.path.as_c_str();
        match &self.action {
            Action::MakeFolder => rustix::fs::mkdirat(root, path, Mode::from(0o755)),
            Action::MakeFile => create(root, path, Mode::empty()).map(drop),
            Action::MakeLink(target) => rustix::fs::symlinkat(target, root, path),
            Action::Share { source, flags } => {
                match locate(CWD, source)
                    .and_then(|source| attach_copy(&source, *flags, root, path))
                {
                    // It was removed a moment ago. Leaving it out takes no protection away.
                    Err(Errno::NOENT) if !flags.contains(READ_ONLY) => Ok(()),
                    outcome => outcome,
                }
            }
            Action::Memory { mode } => {
                attach(&new_file_system(c"tmpfs", (c"mode", mode), NO_SETUID)?, root, path)
            }
            Action::Text(text) => {
                let file =
                    create(root, SCRATCH_FILE, Mode::from(if text.is_some() { 0o444 } else { 0 }))?;
                rustix::io::write(&file, text.as_deref().unwrap_or_default().as_bytes())?;
                attach_copy(&file, READ_ONLY, root, path)?;
                rustix::fs::unlinkat(root, SCRATCH_FILE, AtFlags::empty())
            }
            // It is read-only, since the files in /proc/sys belong to a server that runs as root.
            Action::Processes => match new_file_system(c"proc", (c"hidepid", c"4"), READ_ONLY) {
                // A container that masks parts of /proc allows no new one. The folder stays empty.
                Err(Errno::PERM) => Ok(()),
                mount => attach(&mount?, root, path),
            },
            Action::Terminals => {
                attach(&new_file_system(c"devpts", (c"ptmxmode", c"666"), NO_SETUID)?, root, path)
            }
            Action::Seal => set_flags(&locate(root, path)?, READ_ONLY, false),
        }
    }
}

/// An empty file system, mounted over `/`. Absolute paths still lead into the machine's own.
fn new_root() -> Result<OwnedFd> {
    rustix::mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let root = new_file_system(c"tmpfs", (c"mode", c"755"), MountAttrFlags::empty())?;
    // A kernel that is too old for this call fails here, and not at some path.
    set_flags(&root, NO_SETUID, false)?;
    attach(&root, CWD, c"/")?;
    Ok(root)
}

fn pivot(root: &OwnedFd) -> Result<()> {
    set_flags(root, READ_ONLY, false)?;
    rustix::process::fchdir(root)?;
    // This stacks the old root on the new one, from where it is taken away (see pivot_root(2)).
    rustix::process::pivot_root(c".", c".")?;
    rustix::mount::unmount(c".", UnmountFlags::DETACH)
}

/// A handle for `path`. It follows no link, since another running server may have just made one.
fn locate(folder: impl AsFd, path: &CStr) -> Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    rustix::fs::openat2(folder, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

fn create(root: &OwnedFd, path: &CStr, mode: Mode) -> Result<OwnedFd> {
    let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
    rustix::fs::openat(root, path, flags, mode)
}

fn new_file_system(kind: &CStr, option: (&CStr, &CStr), flags: MountAttrFlags) -> Result<OwnedFd> {
    let context = rustix::mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_set_string(&context, option.0, option.1)?;
    rustix::mount::fsconfig_create(&context)?;
    rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)
}

fn set_flags(mount: &OwnedFd, flags: MountAttrFlags, recursive: bool) -> Result<()> {
    system::set_mount_flags(mount.as_fd(), flags.bits().into(), recursive)
}

/// Mounts `source`, and what is mounted below it, at `path`.
fn attach_copy(source: &OwnedFd, flags: MountAttrFlags, root: &OwnedFd, path: &CStr) -> Result<()> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let copy = rustix::mount::open_tree(source, c"", how)?;
    set_flags(&copy, flags, true)?;
    attach(&copy, root, path)
}

fn attach(mount: &OwnedFd, folder: impl AsFd, path: &CStr) -> Result<()> {
    let how = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    rustix::mount::move_mount(mount, c"", locate(folder, path)?, c"", how)
}
