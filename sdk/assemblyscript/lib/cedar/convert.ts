// Converts between fields and the types that an author writes. Each branch is chosen at compile time.

import { Struct } from "./struct";
import { AnyTensor } from "./tensor";
import { dtypeOf, Kind, SCALAR, Value } from "./value";

export function fromValue<T>(value: Value): T {
  if (!isReference<T>()) {
    value.expect(Kind.Tensor, dtypeOf<T>(), 0);
    return load<T>(value.address);
  } else if (isString<T>()) {
    value.expect(Kind.String);
    return changetype<T>(String.UTF8.decodeUnsafe(value.address, value.size));
  } else if (idof<T>() == idof<Uint8Array>()) {
    value.expect(Kind.Bytes);
    const bytes = new Uint8Array(<i32>value.size);
    memory.copy(bytes.dataStart, value.address, value.size);
    return changetype<T>(bytes);
  } else if (isArray<T>()) {
    return changetype<T>(arrayFrom<valueof<T>>(value));
  } else if (idof<T>() == idof<Value>()) {
    return changetype<T>(value);
  } else {
    return instantiate<T>(value);
  }
}

/** The host sends a null for an optional field that the sample lacks. */
export function fromOptional<T>(value: Value): T | null {
  return value.kind == Kind.Null ? null : fromValue<T>(value);
}

export function toOptional<T>(x: T | null): Value {
  return changetype<usize>(x) == 0 ? new Value(Kind.Null) : toValue<T>(changetype<T>(x));
}

/** An array of numbers is a tensor of one dimension. Any other is a list. */
function arrayFrom<E>(value: Value): E[] {
  if (isReference<E>()) {
    value.expect(Kind.List);
    return value.items!.map<E>((item: Value): E => fromValue<E>(item));
  } else {
    value.expect(Kind.Tensor, dtypeOf<E>(), 1);
    const elements = new Array<E>(value.shape[0]);
    memory.copy(elements.dataStart, value.address, value.size);
    return elements;
  }
}

export function toValue<T>(x: T): Value {
  if (!isReference<T>()) {
    const value = Value.zeros(dtypeOf<T>(), SCALAR);
    store<T>(value.address, x);
    return value;
  } else if (isString<T>()) {
    return Value.owning(Kind.String, String.UTF8.encode(changetype<string>(x), false, String.UTF8.ErrorMode.REPLACE));
  } else if (x instanceof Uint8Array) {
    return Value.owning(Kind.Bytes, x.slice().buffer);
  } else if (isArray<T>()) {
    return arrayTo<valueof<T>>(x);
  } else if (x instanceof Value) {
    return x;
  } else if (x instanceof Struct) {
    return x.value;
  } else {
    const tensor: AnyTensor = x;
    return tensor.value;
  }
}

function arrayTo<E>(elements: E[]): Value {
  if (isReference<E>()) {
    return Value.container(Kind.List, elements.map<Value>((item: E): Value => toValue<E>(item)));
  } else {
    const value = Value.zeros(dtypeOf<E>(), [elements.length]);
    memory.copy(value.address, elements.dataStart, value.size);
    return value;
  }
}
