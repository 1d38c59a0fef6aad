//! The functions that the host calls.

use super::{Call, Reader, Step};
use crate::{Error, Sample};
use std::cell::RefCell;
use std::panic::PanicHookInfo;

#[link(wasm_import_module = "cedar_v1")]
unsafe extern "C" {
    fn reply(table: *const u8) -> i32;
    #[link_name = "fail"]
    fn host_fail(index: u32, message: *const u8, len: usize);
    #[link_name = "panic"]
    fn host_panic(message: *const u8, len: usize, file: *const u8, file_len: usize, line: u32);
}

unsafe extern "C" {
    /// The linker makes this call all that is in `.init_array`, where operators register.
    fn __wasm_call_ctors();
}

#[derive(Default)]
struct Instance {
    buffer: Vec<u8>,
    steps: Vec<Step>,
    call: Call,
}

thread_local!(static INSTANCE: RefCell<Instance> = RefCell::default());

#[unsafe(no_mangle)]
extern "C" fn _initialize() {
    std::panic::set_hook(Box::new(report_panic));
    super::print::capture();
    super::seeds::save();
    // SAFETY: the host calls this once, before anything else.
    unsafe { __wasm_call_ctors() };
}

#[unsafe(no_mangle)]
extern "C" fn cedar_specs() -> *const u8 {
    (super::specs() + "\0").leak().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cedar_buffer(size: usize) -> *mut u8 {
    INSTANCE.with_borrow_mut(|instance| {
        instance.buffer = Vec::new(); // Free the old one first, so that its memory is reused.
        instance.buffer = Vec::with_capacity(size);
        instance.buffer.as_mut_ptr()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cedar_setup(_step: u32, operator: usize, salt: u64, table: usize) {
    let mut params = Sample::default();
    // SAFETY: the host wrote the table, and set-up sees only copies of its values.
    unsafe { read(table) }
        .next_into(&mut params)
        .expect("bad parameters");
    match super::prepare(operator, salt, &params) {
        Ok(step) => INSTANCE.with_borrow_mut(|instance| instance.steps.push(step)),
        Err(error) => fail(0, error),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cedar_run(mut step: i32, request: usize) {
    INSTANCE.with_borrow_mut(|Instance { steps, call, .. }| {
        while let Ok(index) = usize::try_from(step) {
            // SAFETY: the host wrote the request, and `apply` ends every loan before `reply` lets
            // the host write again.
            step = unsafe { reply(call.apply(&steps[index], read(request), fail).as_ptr()) };
        }
        call.end();
    });
}

/// # Safety
/// As for [`Reader::new`].
unsafe fn read(table: usize) -> Reader {
    let size = core::arch::wasm32::memory_size(0) << 16;
    // SAFETY: it is the caller's.
    unsafe { Reader::new(0, size, table) }.expect("bad table")
}

fn fail(index: u32, error: Error) {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |e| e.source()) {
        message += &format!(": {cause}");
    }
    // SAFETY: the host only reads the message.
    unsafe { host_fail(index, message.as_ptr(), message.len()) };
}

fn report_panic(info: &PanicHookInfo) {
    let payload = info.payload();
    let message = payload.downcast_ref::<String>().map(String::as_str);
    let message = message
        .or(payload.downcast_ref::<&str>().copied())
        .unwrap_or("no message");
    let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
    // SAFETY: the host only reads the texts.
    unsafe {
        host_panic(
            message.as_ptr(),
            message.len(),
            file.as_ptr(),
            file.len(),
            line,
        )
    };
}
