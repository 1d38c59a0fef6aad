// The host has checked parameters against the spec, and sends numbers in 64 bits.

import { fail } from "./host";
import { Sample } from "./sample";

export function param<T>(given: Sample, name: string): T {
  if (isBoolean<T>() || isString<T>()) {
    return given.get<T>(name);
  } else if (isFloat<T>()) {
    return <T>given.get<f64>(name);
  } else if (isInteger<T>()) {
    return narrow<T>(name, given.get<i64>(name));
  } else {
    return changetype<T>(listParam<valueof<T>>(given, name));
  }
}

function listParam<E>(given: Sample, name: string): E[] {
  if (isString<E>()) {
    return given.get<E[]>(name);
  } else if (isFloat<E>()) {
    return given.get<f64[]>(name).map<E>((x: f64): E => <E>x);
  } else {
    const wide = given.get<i64[]>(name);
    const out = new Array<E>(wide.length);
    for (let i = 0; i < wide.length; i++) out[i] = narrow<E>(name, wide[i]);
    return out;
  }
}

function narrow<T>(name: string, n: i64): T {
  if (<i64>(<T>n) != n || (!isSigned<T>() && n < 0)) fail(`parameter ${name} is ${n}, which does not fit ${nameof<T>()}`);
  return <T>n;
}
