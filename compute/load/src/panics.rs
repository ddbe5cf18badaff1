//! Some libraries panic on a damaged file. That is bad input rather than a bug, so it must not be logged as one.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// `None` if the library's `step` panics. Panics anywhere else are reported as before.
pub fn unless_damaged<T>(step: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_DECODING.get() {
                report(panic);
            }
        }));
    });
    let was_decoding = IS_DECODING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    IS_DECODING.set(was_decoding);
    outcome.ok()
}
