//! A folder and all that its symbolic links lead to, with each real folder and file read once.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// The real folders, each as its entries in order of name. The first is the root.
pub(super) struct FolderGraph(Vec<Vec<Entry>>);

struct Entry {
    name: OsString,
    content: Content,
}

enum Content {
    /// The digest of a file, or the description of a link that dangles.
    Leaf(String),
    /// The folder with this index, and the description of the link if it is reached through one.
    Folder { index: usize, link: Option<String> },
}

/// The SHA-256 of a file, in hex.
pub(super) fn file_digest(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

impl FolderGraph {
    /// Reads the folder at the real path `root`, less the files and folders in `skip`.
    pub fn read(root: PathBuf, skip: &[&Path]) -> io::Result<Self> {
        let real = |path: &&Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let skip: Vec<_> = skip.iter().filter_map(real).collect();
        let mut reader = Reader::default();
        reader.index_of(root);
        let mut folders = Vec::new();
        while let Some(folder) = reader.folders.get(folders.len()) {
            let mut children = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
            children.retain(|child| !skip.contains(&child.path()));
            children.sort_by_cached_key(fs::DirEntry::file_name);
            let mut entries = Vec::new();
            for child in children {
                if let Some(content) = reader.content(&child)? {
                    entries.push(Entry { name: child.file_name(), content });
                }
            }
            folders.push(entries);
        }
        Ok(Self(folders))
    }

    /// A limit for [`Self::tree_digest`] that grows with the number of entries. It leaves room for
    /// usual links, such as `lib64` in a virtual environment.
    pub fn linear_limit(&self) -> usize {
        let entries: usize = self.0.iter().map(Vec::len).sum();
        (1 << 20) + 1024 * entries
    }

    /// The digest of every path by which a file can be reached, with that file's digest, unless those
    /// take more than `limit` bytes. Each pair of links to one folder can double them.
    pub fn tree_digest(&self, limit: usize) -> Option<String> {
        // A walk that hashes nothing finds out soon enough that there are too many.
        self.walk(limit, |_, _| {})?;
        let mut hasher = Sha256::new();
        self.walk(limit, |path, content| {
            for bytes in [path, b"\0", content.as_bytes(), b"\0"] {
                hasher.update(bytes);
            }
        })?;
        Some(format!("{:x}", hasher.finalize()))
    }

    /// The digest of each real folder's entries, in which a folder is named by its index.
    pub fn graph_digest(&self) -> String {
        let mut hasher = Sha256::new();
        for entries in &self.0 {
            for Entry { name, content } in entries {
                hasher.update(name.as_encoded_bytes());
                hasher.update(match content {
                    Content::Leaf(content) => format!("\0{content}\0"),
                    Content::Folder { index, .. } => format!("\0folder {index}\0"),
                });
            }
            // No name starts with a slash.
            hasher.update("/");
        }
        format!("{:x}", hasher.finalize())
    }

    /// Visits each path and its content, depth first. Gives `None` once they exceed `limit` bytes.
    fn walk(&self, mut limit: usize, mut visit: impl FnMut(&[u8], &str)) -> Option<()> {
        let mut path = Vec::new();
        // Each open folder: its index, the length of its path, and the entries that are left.
        let mut stack = vec![(0, 0, self.0.first()?.iter())];
        let mut times_open = vec![0_usize; self.0.len()];
        *times_open.first_mut()? = 1;
        while let Some((folder, length, entries)) = stack.last_mut() {
            let Some(entry) = entries.next() else {
                *times_open.get_mut(*folder)? -= 1;
                stack.pop();
                continue;
            };
            path.truncate(*length);
            path.push(b'/');
            path.extend_from_slice(entry.name.as_encoded_bytes());
            limit = limit.checked_sub(path.len() + 2 * Sha256::output_size())?;
            match &entry.content {
                Content::Leaf(content) => visit(&path, content),
                // A link back to an open folder leads to no further file.
                Content::Folder { index, link: Some(link) } if *times_open.get(*index)? > 0 => {
                    visit(&path, link);
                }
                Content::Folder { index, .. } => {
                    *times_open.get_mut(*index)? += 1;
                    stack.push((*index, path.len(), self.0.get(*index)?.iter()));
                }
            }
        }
        Some(())
    }
}

/// What has been met so far, by its real path.
#[derive(Default)]
struct Reader {
    folders: Vec<PathBuf>,
    indexes: HashMap<PathBuf, usize>,
    file_digests: HashMap<PathBuf, String>,
}

impl Reader {
    fn index_of(&mut self, folder: PathBuf) -> usize {
        *self.indexes.entry(folder).or_insert_with_key(|folder| {
            self.folders.push(folder.clone());
            self.folders.len() - 1
        })
    }

    /// What `child` is or leads to. A socket, a pipe or a device has no content.
    fn content(&mut self, child: &fs::DirEntry) -> io::Result<Option<Content>> {
        let (mut path, mut kind, mut link) = (child.path(), child.file_type()?, None);
        if kind.is_symlink() {
            let description = format!("-> {}", path.read_link()?.display());
            let Ok(target) = path.metadata() else { return Ok(Some(Content::Leaf(description))) };
            (path, kind, link) = (path.canonicalize()?, target.file_type(), Some(description));
        }
        if kind.is_dir() {
            return Ok(Some(Content::Folder { index: self.index_of(path), link }));
        }
        if !kind.is_file() {
            return Ok(None);
        }
        let digest = match self.file_digests.get(&path) {
            Some(digest) => digest.clone(),
            None => file_digest(&path)?,
        };
        self.file_digests.insert(path, digest.clone());
        Ok(Some(Content::Leaf(digest)))
    }
}
