// What AssemblyScript's types are in a spec.

import { AuthorError, decoratorOf, docOf, isReadonly, literal, option, optionsOf, publicFields, snakeCase, spell, typeOf } from "./syntax.mjs";

const DTYPES = new Map(Object.entries({
  bool: "bool", boolean: "bool", u8: "uint8", i8: "int8", u16: "uint16", i16: "int16", u32: "uint32", i32: "int32",
  u64: "uint64", i64: "int64", f32: "float32", f64: "float64", number: "float64",
}));

export const FIELD_TYPES = "Image, Boxes, Masks, Keypoints, Tensor<T>, string, Uint8Array, Struct, Value, a number type, or an array of these";

/** The spec's type for a field of this type, or undefined if no field can have it. `classes` are the author's own. */
export function fieldType(node, classes) {
  const { name, args, nullable } = typeOf(node);
  const element = DTYPES.get(typeOf(args[0]).name);
  if (nullable) return undefined;
  if (DTYPES.has(name)) return { kind: "tensor", dtype: DTYPES.get(name), shape: [] };
  if (name === "Image") return { kind: "tensor", dtype: "uint8", role: "image", shape: [-1, -1, -1] };
  if (name === "Tensor" && element) return { kind: "tensor", dtype: element };
  if (name === "Array" && element) return { kind: "tensor", dtype: element, shape: [-1] };
  if (name === "Array" && fieldType(args[0], classes)) return { kind: "list" };
  if (name === "string" || name === "String") return { kind: "string" };
  if (name === "Uint8Array") return { kind: "bytes" };
  if (classes.has(name)) return undefined;
  if (name === "Boxes") return { kind: "tensor", dtype: "float32", role: "boxes", shape: [-1, 4] };
  if (name === "Masks") return { kind: "tensor", dtype: "uint8", role: "mask" };
  if (name === "Keypoints") return { kind: "tensor", dtype: "float32", role: "keypoints" };
  if (name === "Size") return { kind: "tensor", dtype: "int64", shape: [2] };
  if (name === "Warp") return { kind: "tensor", dtype: "float64", shape: [11] };
  if (name === "Struct") return { kind: "struct" };
  if (name === "Value") return {};
  return undefined;
}

/** The same for an argument or a result's member, where `T | null` is an optional field. */
export function portOf(node, classes) {
  const port = node && fieldType({ ...node, isNullable: false }, classes);
  return port && node.isNullable ? { ...port, optional: true } : port;
}

function paramType(node) {
  const { name, args } = typeOf(node);
  if (name === "Array") {
    const element = paramType(args[0]);
    return ["int", "float", "string"].includes(element) ? `${element}s` : undefined;
  }
  return name === "string" ? name : DTYPES.get(name)?.match(/bool|int|float/)[0];
}

const PARAM_OPTIONS = { min: option.number, max: option.number, choices: option.strings };

/** The parameters that a class declares: its public fields. */
export function paramsOf(declaration) {
  return publicFields(declaration).map((field) => {
    const type = paramType(field.type);
    if (!type) {
      throw new AuthorError(field, "A parameter is a bool, a number, a string, or an array of numbers or strings. Make other fields private.");
    }
    if (isReadonly(field)) throw new AuthorError(field, "A parameter cannot be readonly. Make a constant private or static.");
    const { min, max, choices } = optionsOf(decoratorOf(field, ["param"]), PARAM_OPTIONS);
    const spec = { name: snakeCase(field.name.text), type, doc: docOf(field), min, max, choices: choices && [choices].flat() };
    if (field.initializer) spec.default = literal(field.initializer) ?? undefined;
    else spec.required = !field.type.isNullable;
    return { member: field.name.text, type: spell(field.type), spec };
  });
}
