//! Writes a file so that it appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A file that takes the place of the one at its path on [`commit`](Self::commit), and vanishes if it is dropped first.
pub(super) struct NewFile {
    out: BufWriter<File>,
    target: PathBuf,
    /// Where it is until then. A device or a pipe cannot be replaced, so it is written directly.
    draft: Option<PathBuf>,
}

impl NewFile {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        static DRAFTS: AtomicUsize = AtomicUsize::new(0);
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Ok(Self { out: BufWriter::new(File::create(path)?), target: path.to_owned(), draft: None });
        }
        // Replace what a symbolic link points to, rather than the link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        loop {
            let name = format!(".vgjs-trace-{}.part", DRAFTS.fetch_add(1, Ordering::Relaxed));
            let draft = target.with_file_name(name);
            match File::create_new(&draft) {
                Ok(file) => return Ok(Self { out: BufWriter::new(file), target, draft: Some(draft) }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) fn out(&mut self) -> &mut BufWriter<File> {
        &mut self.out
    }

    pub(super) fn commit(mut self) -> io::Result<()> {
        self.out.flush()?;
        if let Some(draft) = &self.draft {
            // Some file systems report a full disk only here.
            self.out.get_ref().sync_all()?;
            fs::rename(draft, &self.target)?;
            self.draft = None;
        }
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            // The error that led here is the one to report.
            let _ = fs::remove_file(draft);
        }
    }
}

/// Adds the path to an error.
pub(super) fn failed(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the trace to {}: {error}", path.display()))
}

/// Reports an error that has no caller to go to. Unlike `eprintln!`, this cannot panic.
pub(super) fn report(error: io::Error) {
    let _ = writeln!(io::stderr(), "vgjs: {error}");
}
