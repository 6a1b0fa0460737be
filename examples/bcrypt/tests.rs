//! What the example makes of good and bad files.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, io};

use anyhow::{Result, bail};

use super::{hash_file, hash_in_order, input};

const COST: u32 = 4;

fn read(bytes: impl io::Read) -> Result<Vec<String>, String> {
    input::passwords(bytes).collect::<Result<_>>().map_err(|error| format!("{error:#}"))
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn files_from_windows_give_the_same_passwords() {
    let windows = "\u{feff}grüße\r\n\r\n two words \r\n🔑";
    let unix = "grüße\n\n two words \n🔑\n";
    for bytes in [unix.into(), windows.into(), utf16(windows, u16::to_le_bytes), utf16(windows, u16::to_be_bytes)] {
        assert_eq!(read(&bytes[..]).unwrap(), ["grüße", " two words ", "🔑"]);
    }
}

#[test]
fn a_line_may_have_72_bytes_but_not_73() {
    let longest = "é".repeat(36);
    for end in ["", "\n", "\r\n"] {
        assert_eq!(read(format!("{longest}{end}").as_bytes()).unwrap(), [longest.as_str()]);
        assert!(read(format!("\n{longest}x{end}").as_bytes()).unwrap_err().starts_with("line 2: it is longer"));
    }
}

#[test]
fn an_endless_line_is_an_error() {
    assert!(read(io::repeat(b'x')).unwrap_err().starts_with("line 1: it is longer"));
}

#[test]
fn what_is_not_text_is_an_error_that_names_the_line() {
    let start = utf16("\u{feff}ok\n", u16::to_le_bytes);
    let cases = [
        ("Latin-1", b"ok\ngr\xfc\xdfe\n".to_vec(), 2),
        ("Latin-1 after a byte order mark", b"\xef\xbb\xbfok\ngr\xfc\xdfe\n".to_vec(), 2),
        ("a lone surrogate", [&start[..], b"\x00\xd8a\x00"].concat(), 2),
        ("half a UTF-16 unit", [&start[..], b"a\x00b"].concat(), 2),
        ("UTF-16 without a byte order mark", utf16("ok\n", u16::to_le_bytes), 1),
        ("CR as the line end", b"one\rtwo\r".to_vec(), 1),
        ("joined files", "\u{feff}one\n\u{feff}two\n".into(), 2),
    ];
    for (case, bytes, line) in cases {
        assert!(read(&bytes[..]).expect_err(case).starts_with(&format!("line {line}: ")), "{case}");
    }
}

#[vgjs::test(num_threads = 4)]
async fn hashes_are_written_in_input_order() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    let passwords = ["one", "two", &"3".repeat(72), "four", "five"];
    fs::write(&input, passwords.join("\n\n"))?;
    fs::write(&output, "old")?;

    assert_eq!(hash_file(&input, &output, COST).await?.0, 5);
    let hashes = fs::read_to_string(&output)?;
    assert_eq!(hashes.lines().count(), passwords.len());
    for (password, hash) in passwords.iter().zip(hashes.lines()) {
        assert!(bcrypt::verify(password, hash)?);
    }
    Ok(())
}

#[vgjs::test(num_threads = 1)]
async fn reading_stays_a_bounded_way_ahead_of_writing() {
    let read = AtomicUsize::new(0);
    let endless = std::iter::repeat_with(|| Ok(read.fetch_add(1, Relaxed).to_string()));
    assert!(hash_in_order(endless, u64::MAX, COST, |_| bail!("the disk is full")).await.is_err());
    assert!(read.load(Relaxed) <= 16);
}

#[vgjs::test(num_threads = 2)]
async fn an_error_names_the_file_and_leaves_the_output_intact() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    fs::write(path("long"), format!("fine\n{}\n", "x".repeat(73)))?;
    fs::write(path("out"), "old")?;
    fs::create_dir(path("folder"))?;

    let cases = [
        ("missing", "out", "missing"),
        ("folder", "out", "folder"),
        ("long", "out", "long: line 2"),
        ("out", "out", "out is the input too"),
        ("out", "folder", "folder: it is not a regular file"),
    ];
    for (input, output, named) in cases {
        let error = hash_file(&path(input), &path(output), COST).await.unwrap_err();
        assert!(format!("{error:#}").contains(named), "{error:#}");
        assert_eq!(fs::read_to_string(path("out"))?, "old");
        assert_eq!(fs::read_dir(&folder)?.count(), 3, "a draft was left behind");
    }
    Ok(())
}

#[vgjs::test(num_threads = 1)]
async fn an_input_without_passwords_is_an_error_and_writes_nothing() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    fs::write(path("out"), "old")?;

    for text in ["", "\n\r\n", "\u{feff}"] {
        fs::write(path("in"), text)?;
        for output in ["out", "new"] {
            let error = hash_file(&path("in"), &path(output), COST).await.unwrap_err();
            assert!(error.to_string().contains("in has no passwords"), "{error:#}");
        }
        assert_eq!(fs::read_to_string(path("out"))?, "old");
        assert_eq!(fs::read_dir(&folder)?.count(), 2, "a file was made");
    }
    Ok(())
}

#[cfg(unix)]
#[vgjs::test(num_threads = 1)]
async fn a_new_output_is_private_and_an_old_one_keeps_its_mode() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir()?;
    let path = |name| folder.path().join(name);
    let mode = || fs::metadata(path("out")).map(|file| file.permissions().mode() & 0o7777);
    fs::write(path("in"), "one")?;
    hash_file(&path("in"), &path("out"), COST).await?;
    assert_eq!(mode()? & 0o077, 0);

    symlink(path("out"), path("link"))?;
    for (old, output) in [(0o644, "out"), (0o400, "out"), (0o660, "link")] {
        fs::set_permissions(path("out"), fs::Permissions::from_mode(old))?;
        let before = fs::read(path("out"))?;
        hash_file(&path("in"), &path(output), COST).await?;
        assert_ne!(fs::read(path("out"))?, before, "each run has a new salt");
        assert_eq!(mode()?, old);
    }
    Ok(())
}
