//! An empty file that says that a server has asked for a login which has not happened. Hosts hide
//! the error, or give up while the browser is open, so `status` reports it.

use std::fs;
use std::path::{Path, PathBuf};

use moorline_core::origin::ApprovedUrl;

use super::location;
use crate::os::create_private_folder;
use crate::task::blocking;

/// Whether the latest session with this server needed a login and did not get one.
pub fn needs_login(state_dir: &Path, approved: &ApprovedUrl) -> bool {
    LoginMarker::new(state_dir, approved).0.exists()
}

/// It only informs, so a failure to change it fails nothing.
pub(super) struct LoginMarker(PathBuf);

impl LoginMarker {
    pub fn new(state_dir: &Path, approved: &ApprovedUrl) -> Self {
        Self(location::login_marker(state_dir, approved))
    }

    pub async fn set(&self) {
        let path = self.0.clone();
        let create =
            move || create_private_folder(&path.with_file_name("")).and(fs::write(&path, ""));
        let _ = blocking(move || Ok(create())).await;
    }

    pub async fn clear(&self) {
        let path = self.0.clone();
        let _ = blocking(move || Ok(fs::remove_file(path))).await;
    }
}
