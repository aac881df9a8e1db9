//! Reading the lines of the audit log while other processes append to it and rotate it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use moorline::internal::{audit_files, notice};
use same_file::Handle;

use crate::output::counted;

pub const MISSED_ROTATIONS: &str = "the log was rotated faster than it was read, so records may be \
                                    missing here. All that is still on disk follows.";

/// The files of the log, and how far each has been read.
pub struct LogReader {
    /// Oldest first.
    paths: Vec<PathBuf>,
    /// The files that were on disk at the last read, oldest first; `None` before the first.
    files: Option<Vec<OpenFile>>,
}

/// A file stays open, so that it is recognised under its next name and can be read to its end.
struct OpenFile {
    identity: Handle,
    reader: BufReader<File>,
    /// The line that is being read. A writer may be in the middle of it.
    line: Vec<u8>,
}

impl LogReader {
    pub fn new(state_dir: &Path) -> Self {
        Self { paths: audit_files(state_dir), files: None }
    }

    /// Gives `take` each line that has been written since the last call, oldest first. With
    /// `is_last`, that includes a final line that has no end yet.
    pub fn read(
        &mut self,
        is_last: bool,
        take: &mut impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let on_disk: Vec<_> = open_all(&self.paths)?.into_iter().map(OpenFile::new).collect();
        let is_first = self.files.is_none();
        let mut known = self.files.take().unwrap_or_default();

        // Files that have left the disk are older than all that are on it.
        let is_on_disk = |file: &OpenFile| on_disk.iter().any(|it| it.identity == file.identity);
        for mut file in known.extract_if(.., |file| !is_on_disk(file)) {
            file.read_lines(true, take)?;
        }
        // A rotation drops a file only when all the older names are taken.
        if !is_first && known.is_empty() && on_disk.len() + 1 >= self.paths.len() {
            notice(MISSED_ROTATIONS);
        }

        let (mut files, count) = (Vec::new(), on_disk.len());
        for opened in on_disk {
            let position = known.iter().position(|file| file.identity == opened.identity);
            let mut file = position.map_or(opened, |position| known.remove(position));
            let is_newest = files.len() + 1 == count;
            file.read_lines(is_last || !is_newest, take)?;
            files.push(file);
        }
        self.files = Some(files);
        Ok(())
    }
}

/// Opens each of the log's files once, and gives them oldest first.
pub fn open_all(paths: &[PathBuf]) -> io::Result<Vec<(Handle, File)>> {
    let mut files: Vec<(Handle, File)> = Vec::new();
    // A rotation moves files to older names. Going the same way, this can meet one twice, but
    // cannot pass one.
    for path in paths.iter().rev() {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            file => file?,
        };
        let identity = Handle::from_file(file.try_clone()?)?;
        if files.iter().all(|(other, _)| *other != identity) {
            files.push((identity, file));
        }
    }
    files.reverse();
    Ok(files)
}

pub fn report_skipped(lines: usize) {
    if lines > 0 {
        notice(&format!("skipped {}: damaged, or of a newer format.", counted(lines, "line")));
    }
}

impl OpenFile {
    fn new((identity, file): (Handle, File)) -> Self {
        Self { identity, reader: BufReader::new(file), line: Vec::new() }
    }

    fn read_lines(
        &mut self,
        is_complete: bool,
        take: &mut impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        loop {
            self.reader.read_until(b'\n', &mut self.line)?;
            if self.line.is_empty() || !is_complete && !self.line.ends_with(b"\n") {
                return Ok(());
            }
            take(&self.line)?;
            self.line.clear();
        }
    }
}
