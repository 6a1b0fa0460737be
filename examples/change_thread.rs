//! Changing thread: a coroutine decodes a texture on any worker, and moves to worker 0 to upload it.

use vgjs::current_thread_index;
use vgjs::prelude::*;

#[vgjs::coro]
async fn load_texture(file: &[u8]) -> usize {
    let pixels: Vec<u32> = file.iter().map(|&grey| u32::from(grey) * 0x01_0101).collect();

    move_to(0).await;
    assert_eq!(current_thread_index(), Some(0));

    // A child can be bound elsewhere. This coroutine still resumes on worker 0.
    assert_eq!(current_thread_index.on_thread(2).await, Some(2));
    assert_eq!(current_thread_index(), Some(0));
    println!("uploaded {} pixels on worker 0", pixels.len());

    move_to_any().await;
    pixels.len()
}

#[vgjs::main(num_threads = 3)]
async fn main() {
    let sizes = (load_texture(&[7; 64]).on_thread(1), load_texture(&[9; 256])).await;
    assert_eq!(sizes, (64, 256));
}
