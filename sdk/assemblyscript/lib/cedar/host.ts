// What the engine offers a plugin, and the hooks that send the standard library's output there.

@external("cedar_v1", "reply")
export declare function reply(table: usize): i32;
@external("cedar_v1", "fail")
declare function hostFail(index: i32, message: ArrayBuffer, size: i32): void;
@external("cedar_v1", "panic")
declare function hostPanic(message: usize, size: i32, file: usize, fileSize: i32, line: u32): void;
@external("cedar_v1", "log")
declare function hostLog(level: i32, message: ArrayBuffer, size: i32): void;
@external("cedar_v1", "asset")
declare function hostAsset(name: ArrayBuffer, size: i32, address: usize, capacity: i32): i32;

/** Where the plugin is at. */
export namespace current {
  /** The sample's index in its request. */
  export let index: i32 = 0;
  export let failed: bool = false;
  /** The operator's file, and the line of its running statement, which the compiler transform tracks. */
  export let file: string = "";
  export let line: u32 = 0;
}

/**
 * Fails the current sample or, in `setup`, refuses the parameters. It returns, and so should the caller,
 * whose result is ignored. Unlike `throw`, it does not cost the instance.
 */
export function fail(message: string): void {
  if (current.failed) return;
  current.failed = true;
  const text = String.UTF8.encode(message);
  hostFail(current.index, text, text.byteLength);
}

/** The bytes of an asset that the pipeline names, or null. Call it in `setup`, as each call copies. */
export function asset(name: string): Uint8Array | null {
  const text = String.UTF8.encode(name);
  const size = hostAsset(text, text.byteLength, 0, 0);
  if (size < 0) return null;
  const data = new Uint8Array(size);
  hostAsset(text, text.byteLength, data.dataStart, size);
  return data;
}

/** A UTF-8 asset as a string. If there is none of that name it calls `fail`, and returns "". */
export function assetText(name: string): string {
  const data = asset(name);
  if (data === null) {
    fail(`there is no asset "${name}": name its file under the plugin's \`assets\``);
    return "";
  }
  const text = String.UTF8.decode(data.buffer);
  return text.startsWith("\uFEFF") ? text.slice(1) : text;
}

// An abort may come from inside the allocator, so it encodes into static memory.
const ABORT_CHARS = 1024;
const ABORT_BYTES = 3 * ABORT_CHARS;

function encodeTo(address: usize, text: string | null): i32 {
  if (text === null) return 0;
  return <i32>String.UTF8.encodeUnsafe(changetype<usize>(text), min(text.length, ABORT_CHARS), address);
}

@global
function __cedar_abort(message: string | null = null, file: string | null = null, line: u32 = 0, column: u32 = 0): void {
  // A line of a library, such as that of a bounds check, says less than the author's line that led there.
  if (current.line != 0 && (file === null || file.startsWith("~lib/"))) {
    file = current.file;
    line = current.line;
  }
  if (message === null) message = "assertion failed";
  const messageAt = memory.data(ABORT_BYTES);
  const fileAt = memory.data(ABORT_BYTES);
  hostPanic(messageAt, encodeTo(messageAt, message), fileAt, encodeTo(fileAt, file), line);
  unreachable();
}

function send(level: i32, message: string): void {
  const text = String.UTF8.encode(message);
  hostLog(level, text, text.byteLength);
}

@global
function __cedar_trace(message: string, n: i32 = 0, a: f64 = 0, b: f64 = 0, c: f64 = 0, d: f64 = 0, e: f64 = 0): void {
  send(1, n > 0 ? message + " " + [a, b, c, d, e].slice(0, n).join(", ") : message);
}

@global
namespace __cedar_console {
  export function debug(message: string = ""): void { send(0, message); }
  export function log(message: string = ""): void { send(1, message); }
  export function info(message: string = ""): void { send(1, message); }
  export function warn(message: string = ""): void { send(2, message); }
  export function error(message: string = ""): void { send(3, message); }
}
