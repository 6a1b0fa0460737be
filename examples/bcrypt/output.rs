//! A file that takes its place only when it is complete, so that an error leaves the old one intact.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct Output {
    path: PathBuf,
    /// It has no name, so an interrupted run leaves nothing behind.
    draft: BufWriter<File>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        let create = || {
            // A link is followed, and not replaced.
            let path = if path.exists() { path.canonicalize()? } else { path::absolute(path)? };
            ensure!(path.is_file() || !path.exists(), "it is not a regular file");
            let draft = tempfile::tempfile_in(folder(&path))?;
            Ok(Self { path, draft: BufWriter::new(draft) })
        };
        create().with_context(|| cannot_write(path))
    }

    /// Where the file will be. If one is there already, the path is canonical.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write_line(&mut self, line: &str) -> Result<()> {
        writeln!(self.draft, "{line}").with_context(|| cannot_write(&self.path))
    }

    pub fn commit(self) -> Result<()> {
        let commit = || {
            let (mut draft, mut complete) = (self.draft.into_inner()?, NamedTempFile::new_in(folder(&self.path))?);
            draft.rewind()?;
            io::copy(&mut draft, &mut complete)?;
            // A temporary file is for its owner alone, which suits only a new file of hashes.
            match fs::metadata(&self.path) {
                Ok(old) => complete.as_file().set_permissions(old.permissions())?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error.into()),
            }
            complete.as_file().sync_all()?;
            complete.persist(&self.path)?;
            anyhow::Ok(())
        };
        commit().with_context(|| cannot_write(&self.path))
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
