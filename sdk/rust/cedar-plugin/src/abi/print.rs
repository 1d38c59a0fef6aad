//! Sends what any crate prints to the engine's log. On this target std's stdout discards it.

use crate::Level;
use std::sync::{Arc, Mutex};

#[link(wasm_import_module = "cedar_v1")]
unsafe extern "C" {
    fn log_sample(index: u32, level: u32, message: *const u8, len: usize);
}

thread_local!(static PRINTED: Arc<Mutex<Vec<u8>>> = Arc::default());

/// Uses the hook by which `cargo test` captures output. It is unstable, so `cedar-engine plugin build`
/// turns it on, if the compiler still has it.
pub fn capture() {
    #[cfg(cedar_capture)]
    std::io::set_output_capture(Some(PRINTED.with(Arc::clone)));
}

/// Logs a line after those that were printed before it.
pub fn log(level: Level, message: &[u8]) {
    flush();
    send(level, message);
}

fn send(level: Level, line: &[u8]) {
    let sample = super::scope::sample();
    // SAFETY: the host only reads the line.
    unsafe { log_sample(sample, level as u32, line.as_ptr(), line.len()) };
}

/// Logs what has been printed. It allocates nothing, so it also works after a trap.
pub fn flush() {
    PRINTED.with(|printed| {
        if let Ok(mut text) = printed.try_lock() {
            let lines = text.split(|&byte| byte == b'\n');
            for line in lines.filter(|line| !line.is_empty()) {
                send(Level::Info, line);
            }
            text.clear();
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn cedar_flush() {
    flush();
}
