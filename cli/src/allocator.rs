//! The allocator, and keeping what it holds back from the system within `--memory`.
//!
//! Keeping freed memory for a while and using huge pages both make queries faster: on a virtual machine, a fresh gigabyte
//! can cost two seconds. Both count against the process, so they are given up where memory is short.

use std::ffi::{c_int, c_long};
use std::time::Duration;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A query can fill less than this between two looks at the process's size.
const SMALL_BYTES: usize = 1_000_000_000;
const LOOK_EVERY: Duration = Duration::from_millis(100);
const KEEP_FREED_MILLISECONDS: c_long = 30_000;
/// `mi_option_purge_delay` of mimalloc.h.
const PURGE_DELAY: c_int = 15;

// The mimalloc crate links these, but does not wrap them.
unsafe extern "C" {
    /// Must not run while another thread allocates.
    unsafe fn mi_option_set(option: c_int, value: c_long);
    safe fn mi_collect(force: bool);
}

/// Call it before the process starts any thread.
pub fn keep_within(bytes: usize) {
    let is_small = bytes < SMALL_BYTES;
    // SAFETY: it takes only numbers, and there is no other thread yet.
    unsafe { mi_option_set(PURGE_DELAY, if is_small { 0 } else { KEEP_FREED_MILLISECONDS }) };
    if !is_small {
        std::thread::spawn(move || release_above(bytes as u64 / 4 * 3));
        return;
    }
    // SAFETY: this request takes only numbers. If it fails, huge pages stay in use.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1 as c_long, 0 as c_long, 0 as c_long, 0 as c_long)
    };
}

/// Gives freed memory back to the system whenever the process is larger than `bytes`.
fn release_above(bytes: u64) {
    let Ok(pid) = sysinfo::get_current_pid() else { return };
    let (mut system, memory) = (System::new(), ProcessRefreshKind::nothing().without_tasks().with_memory());
    loop {
        std::thread::sleep(LOOK_EVERY);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        if system.process(pid).is_some_and(|process| process.memory() > bytes) {
            mi_collect(true);
        }
    }
}
