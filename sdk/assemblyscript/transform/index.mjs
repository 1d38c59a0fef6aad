// The compiler transform that turns decorated functions into operators.

import { IMPORT, SDK, stepFor } from "./generate.mjs";
import { describe, KINDS } from "./operator.mjs";
import { sourceStepFor } from "./source.mjs";
import { AuthorError, decoratorOf } from "./syntax.mjs";

const TRANSFORM_DIAGNOSTIC = 109;

export default class CedarTransform {
  afterParse(parser) {
    const sources = parser.sources.filter((source) => !source.isLibrary);
    const classes = new Map(sources.flatMap(classesOf));
    let found = 0;
    for (const source of sources) {
      const decorated = source.statements.filter((statement) => decoratorOf(statement, [...Object.keys(KINDS), "source"]));
      if (decorated.length > 0) source.statements.unshift(...parse(parser, IMPORT));
      for (const fn of decorated) {
        found++;
        try {
          addOperator(parser, source, fn, new Map([...classes, ...classesOf(source)]));
        } catch (error) {
          if (!(error instanceof AuthorError)) throw error;
          parser.error(TRANSFORM_DIAGNOSTIC, error.range, "cedar", error.message);
        }
      }
    }
    if (found === 0) {
      parser.error(TRANSFORM_DIAGNOSTIC, null, "cedar", "There is no operator. Put @transform, @filter or @flatMap before a function.");
    }
  }
}

const classesOf = (source) => source.statements.filter((s) => "extendsType" in s).map((s) => [s.name.text, s]);

function addOperator(parser, source, fn, classes) {
  const track = (body) => trackLines(body, (statement) => parse(parser, `${SDK}.current.line = ${source.lineAt(statement.range.start)};`)[0]);
  if (decoratorOf(fn, ["source"])) {
    source.statements.push(...parse(parser, sourceStepFor(fn, decoratorOf(fn, ["source"]))));
    fn.members.filter((member) => member.body).forEach((member) => track(member.body));
    return;
  }
  if (!fn.signature || !fn.body || fn.typeParameters) throw new AuthorError(fn, "An operator is a function with no type parameters.");
  source.statements.push(...parse(parser, stepFor(describe(fn, decoratorOf(fn, Object.keys(KINDS)), classes))));
  track(fn.body);
}

let parsed = 0;

/** Returns the statements of generated code. Its file stays, empty, as the compiler looks up each name's file. */
function parse(parser, code) {
  parser.parseFile(code, `generated-${parsed++}.ts`, false);
  return parser.sources.at(-1).statements.splice(0);
}

/**
 * Puts a marker before each statement. AssemblyScript has no stack traces, so without them an index out
 * of range would be reported at the library's bounds check.
 */
function trackLines(node, markerFor) {
  for (const child of [node.body, node.ifTrue, node.ifFalse, ...(node.cases ?? []), ...(node.statements ?? [])]) {
    if (child) trackLines(child, markerFor);
  }
  if (node.statements) node.statements = node.statements.flatMap((statement) => [markerFor(statement), statement]);
}
