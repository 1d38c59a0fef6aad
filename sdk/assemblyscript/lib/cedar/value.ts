import { fromValue, toValue } from "./convert";

// The numbers of these enums are those of the frame encoding.

export const enum Kind { Null, Tensor, Bytes, String, List, Struct }

export const enum DType { None, Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, BF16 }

/** What a tensor means, so that geometric steps can move an image, its mask and its boxes together. */
export const enum Role { None, Image, Planar, Mask, Boxes, BoxValues, Audio, Tokens, Keypoints, Numbers }

export const MAX_RANK = 8;
export const SCALAR: StaticArray<i32> = [];

const KIND_NAMES: StaticArray<string> = ["null", "a tensor", "bytes", "a string", "a list", "a struct"];
const DTYPE_NAMES: StaticArray<string> = ["", "bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "f32", "f64", "bf16"];
const DTYPE_SIZES: StaticArray<u8> = [0, 1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2];

export function sizeOf(dtype: DType): usize {
  return DTYPE_SIZES[dtype];
}

@inline
export function dtypeOf<T>(): DType {
  if (isBoolean<T>()) return DType.Bool;
  if (isFloat<T>()) return sizeof<T>() == 4 ? DType.F32 : DType.F64;
  return DType.U8 + 2 * <i32>alignof<T>() + i32(isSigned<T>());
}

/** A field of any type: a view of the request, or memory of its own. */
@final
export class Value {
  dtype: DType = DType.None;
  role: Role = Role.None;
  shape: StaticArray<i32> = SCALAR;
  address: usize = 0;
  size: usize = 0;
  items: Value[] | null = null;
  /** Keeps the payload alive. It is null in a view of the request. */
  owner: ArrayBuffer | null = null;
  writable: bool = true;
  /** A view of the request may go into the reply as it lies, but only once. */
  replied: bool = false;

  /** With no argument it is a null. */
  constructor(public kind: Kind = Kind.Null) {}

  /** Wraps anything that an operator's argument can be. */
  static from<T>(x: T): Value {
    return toValue<T>(x);
  }

  /** The value as any type that an operator's argument can have. It aborts if the value has another. */
  to<T>(): T {
    return fromValue<T>(this);
  }

  static container(kind: Kind, items: Value[]): Value {
    const value = new Value(kind);
    value.items = items;
    return value;
  }

  static owning(kind: Kind, payload: ArrayBuffer): Value {
    const value = new Value(kind);
    value.owner = payload;
    value.address = changetype<usize>(payload);
    value.size = payload.byteLength;
    return value;
  }

  static zeros(dtype: DType, shape: StaticArray<i32>): Value {
    let size = <f64>sizeOf(dtype);
    for (let i = 0; i < shape.length; i++) {
      size *= shape[i] < 0 ? NaN : <f64>shape[i];
    }
    if (shape.length > MAX_RANK || !(size < <f64>(1 << 30))) {
      throw new RangeError(`cannot make a tensor of shape [${shape.join(",")}]: the limits are 8 dimensions and 1 GiB`);
    }
    const value = Value.owning(Kind.Tensor, new ArrayBuffer(<i32>size));
    value.dtype = dtype;
    value.shape = shape;
    return value;
  }

  /** Aborts unless the value has this kind, and this dtype and rank where they are given. */
  expect(kind: Kind, dtype: DType = DType.None, rank: i32 = -1): void {
    if (this.kind == kind && (dtype == DType.None || this.dtype == dtype) && (rank < 0 || this.shape.length == rank)) return;
    let wanted = KIND_NAMES[kind];
    if (dtype != DType.None) wanted += " of " + DTYPE_NAMES[dtype];
    if (rank >= 0) wanted += ` with ${rank} dimensions`;
    const have = this.kind == Kind.Tensor ? `${DTYPE_NAMES[this.dtype]}[${this.shape.join(",")}]` : KIND_NAMES[this.kind];
    throw new TypeError(`the field is ${have}, not ${wanted}`);
  }
}
