//! The process's resident memory, in bytes. Only Linux tells; elsewhere it is NaN.

pub fn resident() -> f64 {
    status("VmRSS:").unwrap_or(f64::NAN)
}

pub fn peak() -> f64 {
    status("VmHWM:").unwrap_or(f64::NAN)
}

fn status(field: &str) -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0)
}
