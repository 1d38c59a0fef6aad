// Reads the compiler's syntax tree. Nodes are told apart by their members, so that this works with
// whichever copy of the compiler is running.

/** A mistake in the author's code, to be shown at a node. */
export class AuthorError extends Error {
  constructor(node, message) {
    super(message);
    this.range = (node.name ?? node).range;
  }
}

const textOf = (node) => node.range.toString();

export const decoratorOf = (node, names) => node.decorators?.find((d) => names.includes(d.name.text));

/** The value of a literal, such as a parameter's default or a decorator's options. */
export function literal(node) {
  if (node.elementExpressions) return node.elementExpressions.map(literal);
  if (node.names) return Object.fromEntries(node.names.map((name, i) => [name.text, literal(node.values[i])]));
  if (typeof node.value === "string") return node.value;
  const text = textOf(node);
  if (["true", "false", "null"].includes(text)) return JSON.parse(text);
  const number = Number(text.replaceAll("_", ""));
  if (Number.isFinite(number)) return number;
  throw new AuthorError({ range: node.range }, "This goes into the operator's spec, so it must be a literal.");
}

/** A decorator's options. `valid` gives a test and a description for each. */
export function optionsOf(decorator, valid) {
  const [argument] = decorator?.args ?? [];
  if (!argument) return {};
  if (!argument.names || decorator.args.length > 1) throw new AuthorError(decorator, "Give options as one object: ({ name: value }).");
  const options = literal(argument);
  for (const name of argument.names) {
    if (!Object.hasOwn(valid, name.text)) {
      throw new AuthorError(name, `Unknown option '${name.text}'. Use one of: ${Object.keys(valid).join(", ")}.`);
    }
    const [test, description] = valid[name.text];
    if (!test(options[name.text])) throw new AuthorError(name, `'${name.text}' must be ${description}.`);
  }
  return options;
}

const isString = (x) => typeof x === "string";

/** The types that an option can have. */
export const option = {
  bool: [(x) => typeof x === "boolean", "true or false"],
  number: [(x) => typeof x === "number", "a number"],
  string: [isString, "a string"],
  strings: [(x) => [x].flat().every(isString), "a string or an array of strings"],
};

/** The doc comment right before a declaration, as plain text. */
export function docOf(node) {
  const start = Math.min(node.range.start, ...(node.decorators ?? []).map((d) => d.range.start));
  // Line comments, such as one that silences an editor, may stand between the two.
  const before = node.range.source.text.slice(0, start).replace(/^[ \t]*\/\/.*$/gm, "").trimEnd();
  const opening = before.lastIndexOf("/*");
  if (!before.endsWith("*/") || !before.startsWith("/**", opening)) return undefined;
  const lines = before.slice(opening + 3, -2).split("\n");
  return lines.map((line) => line.replace(/^\s*\*?/, "").trim()).join("\n").trim().replace(/(?<!\n)\n(?!\n)/g, " ");
}

// The compiler's CommonFlags.
const STATIC = 32;
const READONLY = 64;
const PRIVATE = 512;
const PROTECTED = 1024;

export const isReadonly = (member) => (member.flags & READONLY) !== 0;

/** The fields of a class that others can see. */
export function publicFields(declaration) {
  if (declaration.extendsType) throw new AuthorError(declaration, "A class of parameters or results cannot extend another.");
  return declaration.members.filter((m) => "parameterIndex" in m && !(m.flags & (STATIC | PRIVATE | PROTECTED)));
}

/** A type's name and arguments. `T[]` is `Array` of `T`. */
export function typeOf(node) {
  return { name: node?.name?.identifier.text, args: node?.typeArguments ?? [], nullable: node?.isNullable };
}

/** A type as source text. */
export function spell(node) {
  const { name, args } = typeOf(node);
  return args.length > 0 ? `${name}<${args.map(spell).join(", ")}>` : name;
}

/** Fields, parameters and operators are in snake case in a pipeline, whatever the plugin's language. */
export const snakeCase = (name) => name.replace(/([a-z0-9])([A-Z])/g, "$1_$2").toLowerCase();
