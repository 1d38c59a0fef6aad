import { DType, dtypeOf, Kind, Role, Value } from "./value";

/** What all tensors share, whatever their element type. */
export abstract class AnyTensor {
  constructor(readonly value: Value) {}

  /** The number of dimensions. */
  get rank(): i32 {
    return this.value.shape.length;
  }

  /** The size of one dimension. */
  dim(axis: i32): i32 {
    return this.value.shape[axis];
  }

  /** A copy of the dimensions, outermost first. */
  get shape(): i32[] {
    return this.value.shape.slice<i32[]>();
  }

  get role(): Role {
    return this.value.role;
  }

  set role(role: Role) {
    this.value.role = role;
  }
}

/** Dense row-major elements. `tensor[i]` takes a flat index, and checks it. */
export class Tensor<T> extends AnyTensor {
  /** The number of elements. */
  readonly length: i32;
  /** The address of the first element, for SIMD loads and stores. Nothing checks those. */
  readonly dataStart: usize;
  // Zero in a read-only view, so that one comparison checks both the index and the right to write.
  private readonly writableLength: i32;

  /** Wraps a field. To make a tensor, call `Tensor.zeros` or `Tensor.from`. */
  constructor(value: Value) {
    super(value);
    value.expect(Kind.Tensor, dtypeOf<T>());
    const length = <i32>(value.size >> alignof<T>());
    this.length = length;
    this.dataStart = value.address;
    this.writableLength = value.writable ? length : 0;
  }

  static zeros<T>(shape: i32[]): Tensor<T> {
    return new Tensor<T>(Value.zeros(dtypeOf<T>(), StaticArray.fromArray(shape)));
  }

  /** A tensor of one dimension, with a copy of the elements. */
  static from<T>(elements: T[]): Tensor<T> {
    const tensor = Tensor.zeros<T>([elements.length]);
    memory.copy(tensor.dataStart, elements.dataStart, tensor.value.size);
    return tensor;
  }

  /** A copy of a tensor of bfloat16, for which the language has no type. */
  static fromBFloat16(value: Value): Tensor<f32> {
    value.expect(Kind.Tensor, DType.BF16);
    const tensor = new Tensor<f32>(Value.zeros(DType.F32, value.shape));
    for (let i = 0; i < tensor.length; i++) tensor[i] = reinterpret<f32>(<u32>load<u16>(value.address + 2 * i) << 16);
    tensor.role = value.role;
    return tensor;
  }

  @inline @operator("[]")
  private __get(i: i32): T {
    if (<u32>i >= <u32>this.length) refuse(i, this.length);
    return load<T>(this.dataStart + (<usize>i << alignof<T>()));
  }

  @inline @operator("[]=")
  private __set(i: i32, x: T): void {
    if (<u32>i >= <u32>this.writableLength) refuse(i, this.length);
    store<T>(this.dataStart + (<usize>i << alignof<T>()), x);
  }

  /** Sets the elements from `start` up to `end`, or to the last. */
  fill(x: T, start: i32 = 0, end: i32 = i32.MAX_VALUE): void {
    end = min(end, this.length);
    if (start >= end) return;
    this[start] = x;
    if (sizeof<T>() == 1) {
      memory.fill(this.dataStart + start, <u8>x, end - start);
    } else {
      for (let i = start + 1; i < end; i++) this[i] = x;
    }
  }

  toArray(): T[] {
    const elements = new Array<T>(this.length);
    memory.copy(elements.dataStart, this.dataStart, this.value.size);
    return elements;
  }
}

@inline
function refuse(index: i32, length: i32): void {
  explain(index, length);
  unreachable(); // Tells the compiler that a hot loop need keep nothing across the call.
}

function explain(index: i32, length: i32): void {
  if (<u32>index < <u32>length) throw new Error("this tensor is read-only: name its field in the operator's `writes`");
  throw new RangeError(`index ${index} is out of range for ${length} elements`);
}
