//! Stands in for Tracy's profiler, and reads what the example sends it.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// Those of the Tracy in `Cargo.lock`.
const PROTOCOL: u32 = 83;
const WELCOME_BYTES: usize = 8 * 8 + 2 + 12 + 4 + 64 + 1024;
const LARGEST_BLOCK: usize = 256 << 10;

const PATIENCE: Duration = Duration::from_secs(60);

struct Program(Child);

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn read(stream: &mut TcpStream, bytes: usize) -> Vec<u8> {
    let mut buffer = vec![0; bytes];
    stream.read_exact(&mut buffer).expect("the program sends more");
    buffer
}

#[test]
fn jobs_and_zones_reach_tracy_under_their_names() {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_vgjs-tracy"));
    let program =
        Program(command.env("TRACY_PORT", address.port().to_string()).env("TRACY_NO_EXIT", "1").spawn().unwrap());
    let start = Instant::now();
    let mut stream = loop {
        match TcpStream::connect(address) {
            Ok(stream) => break stream,
            Err(error) => assert!(start.elapsed() < PATIENCE, "the program does not listen: {error}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(&[b"TracyPrf", &PROTOCOL.to_le_bytes()[..]].concat()).unwrap();
    assert_eq!(read(&mut stream, 1), [1], "Tracy's protocol has changed");
    assert_eq!(read(&mut stream, WELCOME_BYTES)[48..56], u64::from(program.0.id()).to_le_bytes());

    let mut missing = vec![
        "job{name=physics}",
        "job{name=physics (src/main.rs:",
        "job{name=audio id=7}",
        "zone{name=solve contacts}",
    ];
    // Each block is compressed against those before it.
    let mut received = Vec::new();
    while !missing.is_empty() {
        assert!(start.elapsed() < PATIENCE, "Tracy has not been sent {missing:?}");
        let length = u32::from_le_bytes(read(&mut stream, 4).try_into().unwrap());
        let block = read(&mut stream, length as usize);
        received.extend(lz4_flex::block::decompress_with_dict(&block, LARGEST_BLOCK, &received).unwrap());
        missing.retain(|name| !received.windows(name.len()).any(|text| text == name.as_bytes()));
    }
}
