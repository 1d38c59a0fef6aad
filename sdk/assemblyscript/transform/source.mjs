// Joins a class with @source to the ABI. Its public fields are its parameters.

import { SDK, setup } from "./generate.mjs";
import { AuthorError, docOf, option, optionsOf, snakeCase } from "./syntax.mjs";
import { paramsOf } from "./types.mjs";

const quote = JSON.stringify;

const OPTIONS = { name: option.string, extensions: option.strings, manifest: option.string };

export function sourceStepFor(declaration, decorator) {
  const has = (method) => declaration.members?.some((member) => member.signature && member.name.text === method);
  if (!has("list") || !has("read")) {
    throw new AuthorError(declaration, "A source is a class with the methods list(file: SourceFile): void and read(record: SourceRecord): Sample.");
  }
  const type = declaration.name.text;
  const { name = snakeCase(type), extensions, manifest } = optionsOf(decorator, OPTIONS);
  if (!extensions) throw new AuthorError(decorator, "Say which files the source reads: @source({ extensions: [\"rec\"] }).");
  if (manifest && !has("files")) throw new AuthorError(declaration, "A source with a manifest needs the method files(manifest: Uint8Array): string[].");
  const params = paramsOf(declaration);
  const spec = {
    name, doc: docOf(declaration), kind: "source", params: params.map((param) => param.spec),
    extensions: [extensions].flat(), manifest, opaque: true, keypoints: true, structs: true, deterministic: true,
  };
  return `
class ${SDK}_${type} extends ${SDK}.Step {
  params: ${type} = new ${type}();
  setup(__given: ${SDK}.Sample): void {
    ${setup({ params, hasSetup: has("setup") })}
  }
  apply(__request: ${SDK}.Reader, __results: ${SDK}.Writer): void {
    ${SDK}.current.file = ${quote(declaration.range.source.normalizedPath)};
    const __reply = this.answer(__request.fields(false));
    if (${SDK}.current.failed) return;
    __results.sample(__request.origin);
    __results.fields(__reply);
  }
  answer(__given: ${SDK}.Sample): ${SDK}.Sample {
    if (__given.values.has("data")) return this.params.read(new ${SDK}.SourceRecord(__given));
    const __reply = new ${SDK}.Sample();
    if (__given.values.has("file")) {
      const __file = new ${SDK}.SourceFile(__given.get<string>("file"));
      this.params.list(__file);
      __reply.set("header", __file.header);
    }${manifest ? ` else __reply.set("files", this.params.files(__given.get<Uint8Array>("manifest")));` : ""}
    return __reply;
  }
}
${SDK}.register(${quote(quote(spec))}, (): ${SDK}.Step => new ${SDK}_${type}());`;
}
