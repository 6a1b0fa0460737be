//! The cores that a pool may use, and pinning threads to them.

use std::cell::RefCell;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    /// What this thread could use before it was pinned. The system would now report one core.
    static BEFORE_PINNING: RefCell<Option<(usize, Vec<usize>)>> = const { RefCell::new(None) };
}

fn before_pinning() -> Option<(usize, Vec<usize>)> {
    BEFORE_PINNING.try_with(|before| before.borrow().clone()).ok()?
}

/// How many CPUs the calling thread may use and, if `to_pin`, which cores. There are none if pinning is impossible.
pub(crate) fn available(to_pin: bool) -> (usize, Vec<usize>) {
    #[cfg(sim)]
    if let Some(cores) = super::sim::machine::cores() {
        return (cores, Vec::new());
    }
    let (cpus, cores) = before_pinning().unwrap_or_else(|| (count(), if to_pin { system::allowed() } else { vec![] }));
    if to_pin && cores.is_empty() {
        report_unpinned("this system cannot pin a thread to a core");
    }
    (cpus, if to_pin { cores } else { Vec::new() })
}

fn count() -> usize {
    // There, num_cpus counts the machine's CPUs, whatever the process's affinity is.
    let allowed = if cfg!(windows) { system::allowed().len() } else { 0 };
    if allowed == 0 { num_cpus::get() } else { allowed }
}

/// Pins the calling thread, as worker `index`, to one of the `cores` that [`available`] gave.
pub(crate) fn set_affinity(cores: &[usize], cpus: usize, index: usize) {
    let _ = BEFORE_PINNING.try_with(|before| before.replace(Some((cpus, cores.to_vec()))));
    if !system::pin(cores[index % cores.len()]) {
        report_unpinned("the system has refused to pin a worker");
    }
}

/// Says it once. It is no error, since the same program should run everywhere.
fn report_unpinned(why: &str) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if !IS_REPORTED.swap(true, Relaxed) {
        let _ = writeln!(std::io::stderr(), "vgjs: `core_affinity(true)` has no effect: {why}");
    }
}

/// What a thread that the caller starts must call first, so as not to inherit the one core that vgjs gave the caller.
pub(crate) fn unpin_child() -> impl FnOnce() + Send {
    let before = before_pinning();
    move || before.into_iter().for_each(|(_, cores)| allow(&cores))
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn allow(cores: &[usize]) {
    // SAFETY: all zeros are the empty set, the cores were read from such a set, and the size is the set's own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// On Windows a new thread has the process's affinity.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn allow(_: &[usize]) {}

#[cfg(all(any(unix, windows), not(target_vendor = "apple")))]
mod system {
    pub(super) fn allowed() -> Vec<usize> {
        core_affinity::get_core_ids().into_iter().flatten().map(|core| core.id).collect()
    }

    pub(super) fn pin(id: usize) -> bool {
        core_affinity::set_for_current(core_affinity::CoreId { id })
    }
}

/// Apple's systems have only a hint about which threads share a cache, and refuse even that on ARM.
#[cfg(not(all(any(unix, windows), not(target_vendor = "apple"))))]
mod system {
    pub(super) fn allowed() -> Vec<usize> {
        Vec::new()
    }

    pub(super) fn pin(_: usize) -> bool {
        false
    }
}
