//! What erases a lifetime, or waits for borrowing children, is out of reach of safe code.

#![forbid(unsafe_code)]

use vgjs::__private::{NotCoroutine, NotFuture, Pick, Token, wait};
use vgjs::prelude::*;

fn erasing_through_a_bound<M, C: Children<M>>(children: C) {
    std::mem::forget(children.into_parts(Default::default()));
}

struct Impostor;

unsafe impl LocalChildren<Impostor> for Impostor {
    type Output = ();
    type Parts = ();

    fn is_routed(&self) -> bool {
        false
    }
}

fn waiting_outside_a_body(data: &[u8]) {
    std::mem::forget(wait(Pick(|| data.len()).__vgjs_coroutine().__vgjs_awaited(), Token::new()));
}

fn making_a_token() -> Token {
    Token(())
}

#[coro]
async fn an_await_is_no_unsafe_block(pointer: &u8) {
    std::future::ready(*std::ptr::from_ref(pointer)).await;
}

fn main() {}
