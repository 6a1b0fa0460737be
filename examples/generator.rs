//! Generators: each guard is a fiber that is made once, keeps its state in locals, and is resumed every frame.

use vgjs::prelude::*;

/// Takes the player's position and gives its own: it patrols until the player is near, and then gives chase.
#[vgjs::coro]
async fn guard(mut co: Yielder<i32, i32>, mut player: i32, post: i32) {
    let mut position = post;
    while (player - position).abs() > 3 {
        position = if position == post { post + 1 } else { post };
        player = co.yield_(position).await;
    }
    while position != player {
        // A generator may await children between yields.
        position += (|| (player - position).signum()).await;
        player = co.yield_(position).await;
    }
}

#[vgjs::main]
async fn main() {
    let [mut near, mut far] = [0, 50].map(|post| Generator::new(move |co, player| guard(co, player, post)));
    let mut positions = Vec::new();
    for player in [9, 6, 2, 2, 2] {
        positions.push((near.resume(player), far.resume(player)).await);
    }
    println!("{positions:?}");

    let (chase, patrol): (Vec<_>, Vec<_>) = positions.into_iter().unzip();
    assert_eq!(chase, [Some(1), Some(0), Some(1), Some(2), None]);
    assert_eq!(patrol, [51, 50, 51, 50, 51].map(Some));
}
