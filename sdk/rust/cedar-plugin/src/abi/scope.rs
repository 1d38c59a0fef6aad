//! What surrounds each piece of the author's code: a set-up, or one sample.

use std::cell::Cell;

/// Stands for a sample's index outside any sample.
pub const NO_SAMPLE: u32 = u32::MAX;

thread_local!(static SAMPLE: Cell<u32> = const { Cell::new(NO_SAMPLE) });

/// Runs `work` for the sample with this index in the request, and logs what it prints.
#[inline]
pub fn within<T>(sample: u32, work: impl FnOnce() -> T) -> T {
    SAMPLE.set(sample);
    #[cfg(target_family = "wasm")]
    super::seeds::reset();
    let result = work();
    #[cfg(target_family = "wasm")]
    super::print::flush();
    SAMPLE.set(NO_SAMPLE);
    result
}

/// The index that the host turns into a key for the log.
#[cfg(target_family = "wasm")]
pub fn sample() -> u32 {
    SAMPLE.get()
}
