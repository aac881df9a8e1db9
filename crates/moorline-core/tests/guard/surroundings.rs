//! A machine with no files and no variables, which is all that a URL needs.

use std::path::{Path, PathBuf};

use moorline_core::origin::{Disk, Surroundings};

struct EmptyDisk;

impl Disk for EmptyDisk {
    fn is_file(&self, _: &Path) -> bool {
        false
    }
    fn is_program(&self, _: &Path) -> bool {
        false
    }
    fn real_folder(&self, _: &Path) -> Option<PathBuf> {
        None
    }
}

pub fn surroundings() -> Surroundings<'static> {
    Surroundings { env: Default::default(), current_dir: "/".into(), disk: &EmptyDisk }
}
