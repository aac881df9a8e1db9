//! The digests of `pin_files`.

use std::io;
use std::path::Path;

use moorline_core::lock::{Pins, Subject};

use super::folder_graph::{FolderGraph, file_digest};
use crate::{Error, Result};

/// Marks the digest of a folder as a graph, in which each linked folder counts once.
const GRAPH_PREFIX: &str = "graph-";

/// The most bytes of paths and digests that are hashed to check a pin of a tangled folder as a
/// tree. That is millions of paths, for which release 0.1.0 took minutes at each start.
const MAX_PINNED_TREE: usize = 1 << 30;

/// One item of a server's `pin_files`.
pub struct PinnedPath<'a> {
    /// The item as the policy spells it.
    pub item: &'a str,
    /// Its absolute path.
    pub path: &'a Path,
}

impl PinnedPath<'_> {
    /// The SHA-256 of a file. For a folder, that of the relative path and digest of every file under
    /// it, through symbolic links, less `skip`: Moorline's own files, which change as it works.
    pub fn digest(&self, skip: &[&Path], pins: &Pins) -> Result<String> {
        self.try_digest(skip, pins).map_err(|error| {
            Error::Configuration(format!(
                "{} is in `pin_files` and cannot be read: {error}.",
                self.path.display()
            ))
        })
    }

    fn try_digest(&self, skip: &[&Path], pins: &Pins) -> io::Result<String> {
        let real = self.path.canonicalize()?;
        if real.is_file() {
            return file_digest(&real);
        }
        if !real.is_dir() {
            return Err(io::Error::other("it is neither a file nor a folder"));
        }
        let graph = FolderGraph::read(real, skip)?;
        if let Some(digest) = graph.tree_digest(graph.linear_limit()) {
            return Ok(digest);
        }
        // Links give the files too many paths. Release 0.1.0 hashed them all, and its pins still hold.
        if self.is_pinned_as_tree(pins)
            && let Some(digest) = graph.tree_digest(MAX_PINNED_TREE)
            && self.is_accepted(&digest, pins)
        {
            return Ok(digest);
        }
        Ok(format!("{GRAPH_PREFIX}{}", graph.graph_digest()))
    }

    fn is_pinned_as_tree(&self, pins: &Pins) -> bool {
        let pin = pins.latest(&Subject::File(self.item.to_owned()));
        pin.is_some_and(|pin| !pin.as_json().contains(GRAPH_PREFIX))
    }

    fn is_accepted(&self, digest: &str, pins: &Pins) -> bool {
        let digests = [(self.item.to_owned(), digest.to_owned())];
        pins.clone().check_files(&digests, true).is_empty()
    }
}
