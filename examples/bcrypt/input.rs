//! Reading passwords. A line is either taken exactly as it was typed, or is an error that names it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

/// bcrypt ignores whatever follows this many bytes.
const LONGEST: usize = 72;

pub struct Input {
    path: PathBuf,
    file: File,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), file })
    }

    /// Whether this is the file at the `canonical` path.
    pub fn is_at(&self, canonical: &Path) -> bool {
        self.path.canonicalize().is_ok_and(|path| path == canonical)
    }

    /// The passwords, from the start of the file.
    pub fn passwords(&mut self) -> Result<impl Iterator<Item = Result<String>>> {
        let path = self.path.display();
        self.file.rewind().with_context(|| format!("cannot read {path} twice: it must be a file, not a pipe"))?;
        Ok(passwords(&self.file).map(move |password| password.with_context(|| format!("cannot read {path}"))))
    }
}

/// The non-empty lines of a text. Stop at the first error.
pub fn passwords(bytes: impl Read) -> impl Iterator<Item = Result<String>> {
    let mut text = BufReader::new(DecodeReaderBytes::new(bytes));
    let lines = (1_u64..).map_while(move |n| read_line(&mut text).with_context(|| format!("line {n}")).transpose());
    lines.filter(|line| !line.as_ref().is_ok_and(String::is_empty))
}

fn read_line(text: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = Vec::new();
    // The limit keeps an endless line from filling the memory.
    if text.take((LONGEST + "\r\n".len()) as u64).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    let line = line.strip_suffix(b"\n").unwrap_or(&line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    if let Some(control) = line.iter().find(|&&byte| byte.is_ascii_control() && byte != b'\t') {
        bail!("it has the control character {control:#04x}: save the file as UTF-8 text with LF or CRLF line ends");
    }
    ensure!(line.len() <= LONGEST, "it is longer than the {LONGEST} bytes that bcrypt can hash");
    // Bytes that are not text have become U+FFFD by now, here or in the decoder.
    let line = String::from_utf8_lossy(line);
    ensure!(!line.contains(char::REPLACEMENT_CHARACTER), "it is not valid text: save the file as UTF-8");
    ensure!(!line.contains('\u{feff}'), "it has a stray byte order mark (U+FEFF), as from joining files: remove that");
    Ok(Some(line.into_owned()))
}
