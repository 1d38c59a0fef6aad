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
    #[link_name = "asset"]
    fn host_asset(name: *const u8, len: usize, into: *mut u8, capacity: usize) -> isize;
}

/// Writes a line to the engine's log, with the sample's key. `println!` does the same at [`Level::Info`].
pub fn log(level: Level, message: impl Display) {
    let message = message.to_string();
    #[cfg(target_family = "wasm")]
    crate::abi::print::log(level, message.as_bytes());
    #[cfg(not(target_family = "wasm"))]
    eprintln!("{level:?}: {message}");
}

/// Sends the records of the `log` crate to the engine's log. Write it once, outside any function, in a
/// project that depends on `log`.
#[macro_export]
macro_rules! forward_log {
    () => {
        const _: () = {
            struct Logger;
            impl ::log::Log for Logger {
                fn enabled(&self, _: &::log::Metadata) -> bool {
                    true
                }
                fn log(&self, record: &::log::Record) {
                    let level = match record.level() {
                        ::log::Level::Error => $crate::Level::Error,
                        ::log::Level::Warn => $crate::Level::Warning,
                        ::log::Level::Info => $crate::Level::Info,
                        _ => $crate::Level::Debug,
                    };
                    $crate::log(level, record.args());
                }
                fn flush(&self) {}
            }
            extern "C" fn install() {
                if ::log::set_logger(&Logger).is_ok() {
                    ::log::set_max_level(::log::LevelFilter::Debug);
                }
            }
            #[used]
            #[cfg_attr(target_family = "wasm", unsafe(link_section = ".init_array"))]
            static INSTALL: extern "C" fn() = install;
        };
    };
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
