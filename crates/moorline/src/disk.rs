//! The file system, as the core asks about it.

use std::path::{Path, PathBuf};

use moorline_core::origin::Disk;

/// Answers the questions of the core from the file system.
pub struct RealDisk;

impl Disk for RealDisk {
    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn is_program(&self, path: &Path) -> bool {
        crate::os::is_program(path)
    }

    fn real_folder(&self, path: &Path) -> Option<PathBuf> {
        dunce::canonicalize(path).ok().filter(|path| path.is_dir())
    }
}
