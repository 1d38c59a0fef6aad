import { Sample } from "./sample";
import { DType, Kind, MAX_RANK, Role, sizeOf, Value } from "./value";

export const FRAME_MAGIC: u32 = 0x46524443; // "CDRF"
export const FRAME_VERSION: u32 = 1;
const MAX_DEPTH = 128;

@inline
function check(ok: bool, fault: string): void {
  if (!ok) badFrame(fault);
}

function badFrame(fault: string): void {
  throw new Error("bad frame: " + fault);
}

/** A cursor over a frame's table. It makes objects only for the fields that are asked for. */
@final
export class Reader {
  /** The number of samples. */
  count: u32 = 0;
  seed: u64 = 0;
  origin: u32 = 0;
  private fieldsLeft: u32 = 0;
  private keyAt: usize = 0;
  private at: usize = 0;
  private end: usize = 0;

  /** The table lies in the `size` bytes from `base`, and its payloads' offsets count from `base`. */
  constructor(table: usize, private base: usize, private size: u64) {
    const room = size - (table - base);
    check(room >= 16 && load<u32>(table) == FRAME_MAGIC, "it does not start with a frame header");
    check(load<u32>(table, 4) == FRAME_VERSION, "this SDK does not know its version; run `cedar-engine plugin upgrade`");
    const tableSize = load<u32>(table, 12);
    check(tableSize >= 16 && <u64>tableSize <= room, "the table ends too soon");
    this.count = load<u32>(table, 8);
    this.at = table + 16;
    this.end = table + tableSize;
  }

  /** Reads a table whose offsets are addresses, as the host writes them. */
  static inMemory(table: usize): Reader {
    return new Reader(table, 0, <u64>memory.size() << 16);
  }

  nextSample(): void {
    while (this.fieldsLeft > 0) this.nextField(false);
    const head = this.take(16);
    this.seed = load<u64>(head);
    this.origin = load<u32>(head, 8);
    this.fieldsLeft = load<u32>(head, 12);
    this.keyAt = this.skipText();
  }

  get key(): string {
    return textAt(this.keyAt);
  }

  nextField(writable: bool): Value {
    check(this.fieldsLeft-- > 0, "a field is missing");
    this.skipText();
    return this.value(writable, 0);
  }

  /** The sample's remaining fields, by name. */
  fields(writable: bool): Sample {
    const sample = new Sample();
    while (this.fieldsLeft > 0) {
      const nameAt = this.at;
      const value = this.nextField(writable);
      sample.values.set(textAt(nameAt), value);
    }
    return sample;
  }

  private value(writable: bool, depth: i32): Value {
    const head = this.take(20);
    const value = new Value(load<u8>(head));
    value.dtype = load<u8>(head, 1);
    value.role = load<u8>(head, 2);
    value.writable = writable;
    const rank = <i32>load<u8>(head, 3);
    const offset = load<u64>(head, 4);
    const length = load<u64>(head, 12);
    check(value.kind <= Kind.Struct && value.role <= Role.Numbers, "unknown kind or role");
    if (value.kind == Kind.Tensor) {
      this.shape(value, rank, offset, length);
    } else {
      check(rank == 0 && value.dtype == DType.None, "only a tensor has a dtype and a shape");
    }
    if (value.kind >= Kind.List) {
      check(depth < MAX_DEPTH, "values nest too deep");
      const items = new Array<Value>();
      for (let i: u64 = 0; i < length; i++) items.push(this.value(writable, depth + 1));
      value.items = items;
      for (let i = 0; value.kind == Kind.Struct && i < items.length; i += 2) {
        check(items[i].kind == Kind.String && i + 1 < items.length, "a struct's items are not names and values");
      }
    } else {
      check(offset <= this.size && length <= this.size - offset, "a payload is out of range");
      value.address = this.base + <usize>offset;
      value.size = <usize>length;
    }
    return value;
  }

  private shape(value: Value, rank: i32, offset: u64, length: u64): void {
    check(value.dtype > DType.None && value.dtype <= DType.BF16 && rank <= MAX_RANK, "unknown dtype, or too many dimensions");
    const elementSize = <u64>sizeOf(value.dtype);
    const dims = this.take(4 * rank);
    if (rank > 0) value.shape = new StaticArray<i32>(rank);
    let size = <f64>elementSize;
    for (let i = 0; i < rank; i++) {
      const dim = load<i32>(dims + 4 * i);
      check(dim >= 0, "a dimension is out of range");
      value.shape[i] = dim;
      size *= <f64>dim;
    }
    check(size == <f64>length && (offset & (elementSize - 1)) == 0, "a tensor's payload does not fit its shape, or is not aligned");
  }

  private skipText(): usize {
    const start = this.take(4);
    this.take(load<u32>(start));
    return start;
  }

  @inline
  private take(size: usize): usize {
    const start = this.at;
    check(size <= this.end - start, "the table ends too soon");
    this.at = start + size;
    return start;
  }
}

function textAt(address: usize): string {
  return String.UTF8.decodeUnsafe(address + 4, load<u32>(address));
}
