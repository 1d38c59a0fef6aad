// Works out an operator from a decorated function's signature.

import { AuthorError, docOf, option, optionsOf, publicFields, snakeCase, spell, typeOf } from "./syntax.mjs";
import { FIELD_TYPES, fieldType, paramsOf, portOf } from "./types.mjs";

export const KINDS = { transform: "map", filter: "filter", flatMap: "flat_map", batchTransform: "batch_map" };

const OPTIONS = { name: option.string, writes: option.strings, pointwise: option.bool, crops: option.bool, movesPixels: option.bool, cost: option.number };

/**
 * Returns the operator's spec, its `args`, and its `outputs`. An output has a `field` and a `type`, and
 * is a `member` of the result, an argument `changed` in place, or else the result itself.
 */
export function describe(fn, decorator, classes) {
  const kind = KINDS[decorator.name.text];
  const { name, writes, movesPixels, ...traits } = optionsOf(decorator, OPTIONS);
  const args = fn.signature.parameters.map((parameter) => argumentOf(parameter, classes));
  const having = (role) => args.filter((arg) => arg.role === role);
  const opaque = having("sample").length > 0;
  if (having("params").length > 1) throw new AuthorError(fn, "An operator takes one class of parameters.");
  if (opaque ? having("sample").length + having("field").length > 1 : having("field").length === 0) {
    throw new AuthorError(fn, "An operator takes either fields, each an argument named after one, or one Sample.");
  }
  const result = resultOf(fn, kind);
  const named = writes && [writes].flat();
  if (named && (opaque || kind === "filter")) throw new AuthorError(decorator, "'writes' goes neither with a filter nor with a Sample.");
  const returnsSample = typeOf(result).name === "Sample";
  if (result && returnsSample !== opaque) throw new AuthorError(fn, "An operator returns a Sample only if it takes one, and then nothing else.");
  const outputs = opaque || kind === "filter" ? [] : outputsOf(fn, result, named, having("field"), classes);
  const spec = {
    name: name ?? snakeCase(fn.name.text),
    doc: docOf(fn),
    kind,
    params: having("params").flatMap((arg) => arg.params.map((param) => param.spec)),
    reads: having("field").map((arg) => ({ field: arg.field, ...arg.port })),
    writes: outputs.map((output) => ({ field: output.field, ...output.port })),
    opaque,
    keypoints: opaque || undefined,
    structs: opaque || [...having("field"), ...outputs].some(mayNest) || undefined,
    deterministic: having("rng").length + having("key").length === 0,
    warp: (typeOf(result).name === "Warp" && !classes.has("Warp")) || undefined,
    moves_pixels: movesPixels,
    ...traits,
  };
  return { fn, spec, args, outputs, returns: result !== undefined };
}

const mayNest = ({ port }) => !port.same_type && [undefined, "list", "struct"].includes(port.kind);

function argumentOf(parameter, classes) {
  const { name } = typeOf(parameter.type);
  const field = snakeCase(parameter.name.text);
  const port = portOf(parameter.type, classes);
  const type = spell(parameter.type);
  if (field === "key" && name === "string") return { role: "key" };
  if (port) return { role: "field", field: name === "Size" ? "image" : field, port, type };
  if (name === "Rng") return { role: "rng" };
  if (name === "Sample") return { role: "sample" };
  if (!classes.has(name)) {
    throw new AuthorError(parameter, `An argument is a field (${FIELD_TYPES}), a class of parameters, an Rng or a Sample.`);
  }
  const hasSetup = classes.get(name).members.some((member) => member.signature && member.name.text === "setup");
  return { role: "params", type, params: paramsOf(classes.get(name)), hasSetup };
}

/** The type of what stands for one outgoing sample, or undefined if the function returns no fields. */
function resultOf(fn, kind) {
  const { name, args } = typeOf(fn.signature.returnType);
  if (kind === "filter") {
    if (name !== "bool" && name !== "boolean") throw new AuthorError(fn, "A filter returns bool: true to keep the sample.");
    return undefined;
  }
  if (kind === "flat_map") {
    if (name !== "Array") throw new AuthorError(fn, "A flat-map returns an array, with an item for each new sample.");
    return args[0];
  }
  return name === "void" ? undefined : fn.signature.returnType;
}

function outputsOf(fn, result, named, fields, classes) {
  const names = named ?? [fields[0].field];
  if (!result) return names.map((name) => changedInPlace(fn, name, fields));
  const port = fieldType(result, classes);
  if (port && names.length === 1) return [{ field: names[0], port, type: spell(result) }];
  const declaration = classes.get(typeOf(result).name);
  if (!declaration || named || result.isNullable) {
    throw new AuthorError(fn, `A result is one field (${FIELD_TYPES}), which 'writes' may name, or a class whose members are fields.`);
  }
  return publicFields(declaration).map((member) => {
    if (!portOf(member.type, classes)) throw new AuthorError(member, `A field is ${FIELD_TYPES}.`);
    return { field: snakeCase(member.name.text), port: portOf(member.type, classes), type: spell(member.type), member: member.name.text };
  });
}

function changedInPlace(fn, name, fields) {
  const changed = fields.find((arg) => arg.field === name);
  if (/^(Array<)?Struct>?$/.test(changed?.type)) return { field: name, port: changed.port, type: changed.type, changed };
  if (!changed || !/^(Image|Boxes|Masks|Keypoints|Tensor<)/.test(changed.type)) {
    throw new AuthorError(fn, `To change '${name}' in place, take it as an Image, a Tensor or a Struct. Otherwise return its new value.`);
  }
  return { field: name, port: { same_type: true, optional: changed.port.optional }, type: changed.type, changed };
}
