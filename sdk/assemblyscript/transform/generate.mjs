// Writes the AssemblyScript that joins an author's function to the ABI.

const quote = JSON.stringify;

/** The name under which generated code knows the SDK. */
export const SDK = "__cedar";

export const IMPORT = `import * as ${SDK} from "cedar/glue";`;

export function stepFor(operator) {
  const name = `${SDK}_${operator.fn.name.text}`;
  const params = operator.args.find((arg) => arg.role === "params");
  return `
class ${name} extends ${SDK}.Step {
  ${params ? `params: ${params.type} = new ${params.type}();` : ""}
  setup(__given: ${SDK}.Sample): void {
    ${params ? setup(params) : ""}
  }
  apply(__request: ${SDK}.Reader, __results: ${SDK}.Writer): void {
    ${SDK}.current.file = ${quote(operator.fn.range.source.normalizedPath)};
    ${operator.args.map((arg, i) => `const __arg${i} = ${argument(arg, operator)};`).join("\n    ")}
    ${operator.returns || operator.spec.kind === "filter" ? "const __result = " : ""}${call(operator)};
    if (${SDK}.current.failed) return;
    ${reply(operator)}
  }
}
${SDK}.register(${quote(quote(operator.spec))}, (): ${SDK}.Step => new ${name}());`;
}

export function setup({ params, hasSetup }) {
  const lines = params.map(({ member, type, spec }) => {
    const name = quote(spec.name);
    return `if (__given.has(${name})) this.params.${member} = ${SDK}.param<${type}>(__given, ${name});`;
  });
  if (hasSetup) lines.push(`if (!${SDK}.current.failed) this.params.setup();`);
  return lines.join("\n    ");
}

function argument(arg, { spec, outputs }) {
  switch (arg.role) {
    case "params": return "this.params";
    case "rng": return `new ${SDK}.Rng(__request.seed, this.salt)`;
    case "key": return "__request.key";
    case "sample": return `__request.fields(${spec.kind !== "filter"})`;
    default: return `${SDK}.${arg.port.optional ? "fromOptional" : "fromValue"}<${arg.type}>(__request.nextField(${outputs.some((output) => output.field === arg.field)}))`;
  }
}

const call = ({ fn, args }) => `${fn.name.text}(${args.map((_, i) => `__arg${i}`).join(", ")})`;

function reply(operator) {
  switch (operator.spec.kind) {
    case "filter": return "if (__result) __results.sample(__request.origin);";
    case "flat_map": return `for (let __i = 0; __i < __result.length; __i++) { ${sample(operator, "__result[__i]")} }`;
    default: return sample(operator, "__result");
  }
}

function sample({ spec, args, outputs, returns }, result) {
  const lines = outputs.map(({ field, port, type, member, changed }) => {
    const source = changed ? `__arg${args.indexOf(changed)}` : member ? `${result}.${member}` : result;
    return `__results.field(${quote(field)}, ${SDK}.${port.optional ? "toOptional" : "toValue"}<${type}>(${source}));`;
  });
  if (spec.opaque) lines.push(`__results.fields(${returns ? result : `__arg${args.findIndex((arg) => arg.role === "sample")}`});`);
  return ["__results.sample(__request.origin);", ...lines].join("\n    ");
}
