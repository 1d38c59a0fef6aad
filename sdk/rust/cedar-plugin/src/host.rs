//! What a plugin can ask of the engine. Outside Wasm, as under `cargo test`, the log is stderr and
//! an asset is the file of that name.

use crate::Result;
use std::fmt::Display;

/// How much a line of the log matters.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    /// Hidden unless asked for.
    Debug,
    /// Worth knowing.
    Info,
    /// Likely a problem.
    Warning,
    /// A problem.
    Error,
}

#[cfg(target_family = "wasm")]
#[link(wasm_import_module = "cedar_v1")]
unsafe extern "C" {
    #[link_name = "log"]
    fn host_log(level: u32, message: *const u8, len: usize);
    #[link_name = "asset"]
    fn host_asset(name: *const u8, len: usize, into: *mut u8, capacity: usize) -> isize;
}

/// Writes a line to the engine's log. `println!` goes nowhere in a plugin.
pub fn log(level: Level, message: impl Display) {
    let message = message.to_string();
    #[cfg(target_family = "wasm")]
    // SAFETY: the host only reads the message.
    unsafe {
        host_log(level as u32, message.as_ptr(), message.len());
    }
    #[cfg(not(target_family = "wasm"))]
    eprintln!("{level:?}: {message}");
}

/// Reads a file that the pipeline gives the plugin. It makes a copy, so call it from
/// [`Setup`](crate::Setup).
pub fn asset(name: &str) -> Result<Vec<u8>> {
    let missing = || format!("no asset {name:?}: add it to `assets` in the plugin's entry").into();
    read_asset(name).ok_or_else(missing)
}

#[cfg(target_family = "wasm")]
fn read_asset(name: &str) -> Option<Vec<u8>> {
    // SAFETY: the host writes no more than the slice's length.
    let read = |into: &mut [u8]| unsafe {
        host_asset(name.as_ptr(), name.len(), into.as_mut_ptr(), into.len())
    };
    let mut content = vec![0; usize::try_from(read(&mut [])).ok()?];
    read(&mut content);
    Some(content)
}

#[cfg(not(target_family = "wasm"))]
fn read_asset(name: &str) -> Option<Vec<u8>> {
    std::fs::read(name).ok()
}
