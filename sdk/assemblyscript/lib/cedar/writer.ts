import { FRAME_MAGIC, FRAME_VERSION } from "./reader";
import { Sample } from "./sample";
import { Value } from "./value";

const HEADER_SIZE: usize = 16;

/** Builds a reply: a table, and payloads that the collector neither moves nor frees. */
@final
export class Writer {
  private table: usize = heap.alloc(1024);
  private capacity: usize = 1024;
  private size: usize = HEADER_SIZE;
  private count: u32 = 0;
  private fieldCountAt: usize = 0;
  private copies: usize[] = [];

  /** Payloads' offsets count from `base`, so with 0 they are addresses. */
  constructor(private base: usize = 0) {}

  sample(origin: u32, seed: u64 = 0, key: string = ""): void {
    const head = this.extend(16);
    store<u64>(head, seed);
    store<u32>(head, origin, 8);
    store<u32>(head, 0, 12);
    this.fieldCountAt = head + 12 - this.table;
    this.count++;
    this.text(key);
  }

  field(name: string, value: Value): void {
    const fieldCount = this.table + this.fieldCountAt;
    store<u32>(fieldCount, load<u32>(fieldCount) + 1);
    this.text(name);
    this.value(value);
  }

  fields(sample: Sample): void {
    const names = sample.values.keys();
    for (let i = 0; i < names.length; i++) this.field(names[i], sample.values.get(names[i]));
  }

  /** Returns the table, which is good until the next `sample`. That starts another. */
  finish(): usize {
    store<u32>(this.table, FRAME_MAGIC);
    store<u32>(this.table, FRAME_VERSION, 4);
    store<u32>(this.table, this.count, 8);
    store<u32>(this.table, this.size, 12);
    this.size = HEADER_SIZE;
    this.count = 0;
    return this.table;
  }

  /** Frees the payloads of all tables so far. */
  release(): void {
    while (this.copies.length > 0) heap.free(this.copies.pop());
  }

  private value(value: Value): void {
    const rank = value.shape.length;
    const items = value.items;
    const head = this.extend(20 + 4 * rank);
    store<u32>(head, value.kind | (value.dtype << 8) | (value.role << 16) | (rank << 24));
    store<u64>(head, value.size > 0 ? this.place(value) - this.base : 0, 4);
    store<u64>(head, items === null ? value.size : <usize>items.length, 12);
    for (let i = 0; i < rank; i++) store<i32>(head + 4 * i, value.shape[i], 20);
    if (items !== null) {
      for (let i = 0; i < items.length; i++) this.value(items[i]);
    }
  }

  // The next step may change a payload in place, so all but a writable input are copied: the author
  // may keep the tensor, as a constant say, or return it twice.
  private place(value: Value): usize {
    if (value.owner === null && value.writable && !value.replied) {
      value.replied = true;
      return value.address;
    }
    const copy = heap.alloc(value.size);
    memory.copy(copy, value.address, value.size);
    this.copies.push(copy);
    return copy;
  }

  private text(text: string): void {
    const size = String.UTF8.byteLength(text);
    const start = this.extend(4 + size);
    store<u32>(start, size);
    String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, start + 4);
  }

  private extend(size: usize): usize {
    const start = this.size;
    this.size += size;
    if (this.size > this.capacity) {
      this.capacity = 2 * this.size;
      this.table = heap.realloc(this.table, this.capacity);
    }
    return this.table + start;
  }
}
