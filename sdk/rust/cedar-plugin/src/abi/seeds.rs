//! Keeps the seeds that libraries hold in private statics from passing from one sample to the next.
//!
//! std changes its hash keys for each new `HashMap`, so the order of one would depend on the samples
//! before it. A `rand::rng()` that was seeded during set-up would give every sample the same numbers.
//! Only the linker knows where those statics are, so `cedar-engine plugin build` fills in a table.

use std::cell::OnceCell;

/// Pairs of an address and a size, as u32, up to a size of 0. The build finds the table by its text.
static TABLE: [u8; 128] = {
    let mut table = [0; 128];
    let text = b"\0\0\0\0\0\0\0\0cedar: the table of seeds";
    let mut i = 0;
    while i < table.len() {
        // The linker may drop zeros at the end of a segment.
        table[i] = if i < text.len() { text[i] } else { b'.' };
        i += 1;
    }
    table
};

thread_local!(static SAVED: OnceCell<Vec<(*mut u8, Vec<u8>)>> = const { OnceCell::new() });

/// Notes the statics as they are when the instance starts.
pub fn save() {
    // std takes its keys from two addresses, which are the same in every instance only now.
    std::hint::black_box(std::hash::RandomState::new());
    // SAFETY: it is a static. The read is volatile because the bytes change after compiling.
    let table = unsafe { (&raw const TABLE).read_volatile() };
    let number = |bytes: &[u8]| u32::from_le_bytes(bytes.try_into().expect("4 bytes")) as usize;
    let saved = table
        .chunks(8)
        .map(|pair| (number(&pair[..4]), number(&pair[4..])))
        .take_while(|&(_, size)| size > 0)
        .map(|(address, size)| {
            let at = std::ptr::with_exposed_provenance_mut::<u8>(address);
            // SAFETY: the linker put a static there.
            (at, unsafe { std::slice::from_raw_parts(at, size) }.to_vec())
        });
    SAVED.with(|cell| _ = cell.set(saved.collect()));
}

/// Puts them back. A generator that they pointed to is leaked, until the host restores the memory.
#[inline(never)]
pub fn reset() {
    SAVED.with(|cell| {
        for (at, bytes) in cell.get().into_iter().flatten() {
            // SAFETY: there is one thread, and none of the libraries' code is running.
            unsafe { at.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
    });
}
