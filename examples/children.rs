//! Mixed children: one await runs coroutines, closures, futures and groups of them, all borrowing from their parent.

#[vgjs::coro]
async fn fall(heights: &mut [f32]) -> usize {
    heights.iter_mut().for_each(|height| *height = (*height - 1.0).max(0.0));
    heights.iter().filter(|&&height| height == 0.0).count()
}

#[vgjs::coro]
async fn plan(agent: &str) -> String {
    format!("{agent} waits")
}

#[vgjs::main]
async fn main() {
    let mut heights = [0.5, 3.0, 1.0];
    let agents = ["guard", "thief"];
    let mut samples = vec![2, 4];
    let is_paused = false;

    // The result has the shape of the children.
    let (landed, plans, (), [width, height], menu) = (
        fall(&mut heights),
        agents.into_iter().map(plan).collect::<Vec<_>>(),
        || samples.push(6),
        [1280, 720].map(|pixels| async move { pixels / 2 }),
        is_paused.then_some(|| "menu"),
    )
        .await;

    assert_eq!((landed, heights), (2, [0.0, 2.0, 0.0]));
    assert_eq!(plans, ["guard waits", "thief waits"]);
    assert_eq!((samples, width, height, menu), (vec![2, 4, 6], 640, 360, None));
    println!("{landed} landed; {}", plans.join(", "));
}
