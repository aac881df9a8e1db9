//! The digests by which things are pinned and files are named.

use sha2::{Digest, Sha256};

/// The SHA-256 of `bytes`, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The first `digits` of [`sha256`], as a name. Stored files are found by such names.
pub fn short_digest(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    sha256(bytes.as_ref()).chars().take(digits).collect()
}
