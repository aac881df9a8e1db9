//! The digests of `pin_files`.

use std::fs::File;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::{Error, Result};

/// The SHA-256 of a file. For a folder, that of the relative path and digest of every file under it,
/// through symbolic links, less `skip`: Moorline's own files, which change as it works.
pub(crate) fn digest(path: &Path, skip: &[&Path]) -> Result<String> {
    let digest = path.canonicalize().and_then(|real| match real.is_dir() {
        true => of_folder(&real, skip),
        false if real.is_file() => of_file(&real),
        false => Err(io::Error::other("it is neither a file nor a folder")),
    });
    digest.map_err(|error| {
        Error::Configuration(format!(
            "{} is in `pin_files` and cannot be read: {error}.",
            path.display()
        ))
    })
}

fn of_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn of_folder(folder: &Path, skip: &[&Path]) -> io::Result<String> {
    let real = |path: &&Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let skip: Vec<_> = skip.iter().filter_map(real).collect();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut hasher = Sha256::new();
    for entry in walk
        .filter_entry(|entry| entry.depth() == 0 || !skip.iter().any(|path| path == entry.path()))
    {
        let (path, content) = match entry {
            Ok(entry) if entry.file_type().is_file() => {
                (entry.path().to_owned(), of_file(entry.path())?)
            }
            Ok(_) => continue,
            // A link that dangles or loops leads to no further file, so where it points is all there is to it.
            Err(error) => {
                match error.path().and_then(|path| Some((path, path.read_link().ok()?))) {
                    Some((path, target)) if error.loop_ancestor().is_some() || !path.exists() => {
                        (path.to_owned(), format!("-> {}", target.display()))
                    }
                    _ => return Err(error.into()),
                }
            }
        };
        for part in path.strip_prefix(folder).unwrap_or(&path) {
            hasher.update([b"/", part.as_encoded_bytes()].concat());
        }
        hasher.update(format!("\0{content}\0"));
    }
    Ok(format!("{:x}", hasher.finalize()))
}
