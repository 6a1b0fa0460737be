//! The cores that a pool may use, and pinning threads to them.

use std::cell::RefCell;

thread_local! {
    /// What this thread could use before it was pinned. The system would now report one core.
    static BEFORE_PINNING: RefCell<Option<(usize, Vec<usize>)>> = const { RefCell::new(None) };
}

/// How many CPUs the calling thread may use and, if `list`, which cores.
pub(crate) fn available(list: bool) -> (usize, Vec<usize>) {
    #[cfg(sim)]
    if let Some(cores) = super::sim::machine::cores() {
        return (cores, Vec::new());
    }
    match BEFORE_PINNING.try_with(|before| before.borrow().clone()) {
        Ok(Some((cpus, cores))) => (cpus, if list { cores } else { Vec::new() }),
        _ => (num_cpus::get(), if list { allowed() } else { Vec::new() }),
    }
}

#[cfg(any(unix, windows))]
fn allowed() -> Vec<usize> {
    core_affinity::get_core_ids().into_iter().flatten().map(|core| core.id).collect()
}

#[cfg(not(any(unix, windows)))]
fn allowed() -> Vec<usize> {
    Vec::new()
}

/// Pins the calling thread, as worker `index`, to one of the `cores` that [`available`] gave.
pub(crate) fn set_affinity(cores: &[usize], cpus: usize, index: usize) {
    let _ = BEFORE_PINNING.try_with(|before| before.replace(Some((cpus, cores.to_vec()))));
    let _id = cores[index % cores.len()];
    // Some systems take affinity as a hint only, so a refusal is no error.
    #[cfg(any(unix, windows))]
    core_affinity::set_for_current(core_affinity::CoreId { id: _id });
}
