//! Finding the managed policies of this machine.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use moorline_core::policy::Policy;

use crate::{Error, Result, store};

/// No variable has a part in it, since a user could set that.
const SYSTEM_POLICY: &str = if cfg!(windows) {
    r"C:\ProgramData\Moorline\policy.yaml"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/Moorline/policy.yaml"
} else {
    "/etc/moorline/policy.yaml"
};

/// The system's policy, if there is one, and the one that `MOORLINE_MANAGED_POLICY` adds.
pub(super) fn paths() -> Vec<PathBuf> {
    // One that cannot be looked at may be there, and then fails to load.
    let system = Path::new(SYSTEM_POLICY);
    let is_absent =
        system.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let added = std::env::var_os("MOORLINE_MANAGED_POLICY").filter(|path| !path.is_empty());
    (!is_absent).then(|| system.to_owned()).into_iter().chain(added.map(PathBuf::from)).collect()
}

pub(crate) fn load(path: &Path) -> Result<Arc<Policy>> {
    store::load_policy(path).map_err(|error| {
        Error::PolicyValidation(format!(
            "the managed policy {} does not load, so no server is let through. Ask whoever manages it. {}",
            path.display(),
            error.message()
        ))
    })
}

/// Every managed policy that is in force on this machine.
pub fn load_managed_policies() -> Result<Vec<Arc<Policy>>> {
    paths().iter().map(|path| load(path)).collect()
}
