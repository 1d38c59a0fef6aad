// What a class with @source is given.

import { Sample } from "./sample";
import { Value } from "./value";

@external("cedar_v1", "file_size")
declare function hostSize(address: usize): void;
@external("cedar_v1", "file_read")
declare function hostRead(range: usize, address: usize): i32;
@external("cedar_v1", "file_record")
declare function hostRecord(range: usize): void;

function rangeOf(offset: u64, length: u64): usize {
  const range = memory.data(16, 8);
  store<u64>(range, offset);
  store<u64>(range, length, 8);
  return range;
}

function fill(offset: u64, length: i32, address: usize): void {
  if (hostRead(rangeOf(offset, length), address) < length) {
    throw new RangeError(`it ends before byte ${offset + length}, so it is cut short or of another format`);
  }
}

/** The file whose records are being listed, decompressed if its name says so. Reads that go forwards are cheap, however small. */
@final
export class SourceFile {
  /** Up to 64 KiB, such as the columns' names, to come with each of this file's records. */
  header: Uint8Array = new Uint8Array(0);

  /** `name` is its path from the source's folder. */
  constructor(readonly name: string) {}

  /** Its size in bytes. To learn that of a compressed file, the engine decompresses it all. */
  get size(): u64 {
    const size = memory.data(8, 8);
    hostSize(size);
    return load<u64>(size);
  }

  /** Reads `length` bytes, which must be there. */
  bytes(offset: u64, length: i32): Uint8Array {
    // A length from a damaged file must not use up the memory, so a large one is checked first.
    if (length > 1 << 20) this.number<u8>(offset + length - 1);
    const bytes = new Uint8Array(length);
    fill(offset, length, bytes.dataStart);
    return bytes;
  }

  /** Reads a little-endian number. */
  number<T>(offset: u64): T {
    const address = memory.data(8, 8);
    fill(offset, <i32>sizeof<T>(), address);
    return load<T>(address);
  }

  /** Adds a record, which neither starts nor ends before the last one. The list is not kept in the plugin's memory. */
  record(offset: u64, length: u64): void {
    hostRecord(rangeOf(offset, length));
  }
}

/** One record of a file. Each use of `data`, `text` or `header` makes a copy. */
@final
export class SourceRecord {
  constructor(private request: Sample) {}

  /** The bytes of its range. */
  get data(): Uint8Array {
    return this.request.get<Uint8Array>("data");
  }

  /** Those bytes, read as UTF-8. */
  get text(): string {
    const data = this.request.get<Value>("data");
    return String.UTF8.decodeUnsafe(data.address, data.size);
  }

  /** Its file's `header`. */
  get header(): Uint8Array {
    return this.request.get<Uint8Array>("header");
  }

  /** Its number in the file, from 0. */
  get row(): i64 {
    return this.request.get<i64>("row");
  }
}
