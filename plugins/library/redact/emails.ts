import { code, hasAt, isDigit, isLetter, isOneOf, plainAt } from "./characters";
import { Edit } from "./edit";

// Pictures for sharp screens have names such as logo@2x.png.
const PICTURES = ["png", "jpg", "jpeg", "gif", "svg", "webp"];

export function replaceEmails(text: string, replacement: string): string {
  const edit = new Edit(text);
  for (let at = 0; at < text.length; at++) {
    const c = plainAt(text, at);
    if (c != code("@") && c != code("%") && !opensBracket(c)) continue;
    const domain = c == code("@") ? at + 1 : hasAt(text, at, "%40") ? at + 3 : afterSpelled(text, at, "at");
    if (domain < 0) continue;
    const end = domainEnd(text, domain);
    if (end < 0) continue;
    const nameEnd = opensBracket(c) && plainAt(text, at - 1) == code(" ") ? at - 1 : at;
    const start = nameStart(text, nameEnd, edit.done);
    if (start < nameEnd) {
      edit.replace(start, end, replacement);
      at = end - 1;
    }
  }
  return edit.result();
}

@inline
function opensBracket(c: i32): bool {
  return c == code("(") || c == code("[") || c == code("{");
}

/** The index after a sign that is spelled in brackets, as in " [at] ", or -1. */
function afterSpelled(text: string, from: i32, word: string): i32 {
  const open = from + i32(plainAt(text, from) == code(" "));
  const close = open + 1 + word.length;
  if (!opensBracket(plainAt(text, open)) || !hasAt(text, open + 1, word) || !isOneOf(plainAt(text, close), ")]}")) return -1;
  return close + 1 + i32(plainAt(text, close + 1) == code(" "));
}

/** Where the part before the @ starts. Rare signs that it may hold, such as / and =, more often come before it. */
function nameStart(text: string, end: i32, limit: i32): i32 {
  let start = end;
  for (let at = end - 1; at >= limit; at--) {
    const c = plainAt(text, at);
    if (isLetter(c) || isDigit(c) || c == code("_")) {
      start = at;
    } else if (isOneOf(c, ")]}") && afterSpelled(text, at - 4, "dot") > 0) {
      at -= 4 + i32(plainAt(text, at - 5) == code(" "));
    } else if (c == code(" ") ? afterSpelled(text, at - 5, "dot") != at + 1 : !isOneOf(c, ".+-%'’&")) {
      break;
    } else if (c == code(".") && plainAt(text, at - 1) == c) {
      break;
    }
  }
  return start;
}

/** Where a domain of two or more labels ends, or -1. */
function domainEnd(text: string, from: i32): i32 {
  let end = -1;
  for (let label = from; label >= 0; ) {
    let at = label;
    while (isLetter(plainAt(text, at))) at++;
    const letters = at - label;
    if (hasAt(text, label, "xn--") || letters < 2) at = labelEnd(text, at);
    if (label > from && letters >= 2) end = at;
    at = labelEnd(text, at);
    if (at == label) break;
    label = plainAt(text, at) == code(".") ? at + 1 : afterSpelled(text, at, "dot");
  }
  if (end < 0 || !isDigit(plainAt(text, from))) return end;
  for (let i = 0; i < PICTURES.length; i++) {
    if (hasAt(text, end - PICTURES[i].length - 1, "." + PICTURES[i])) return -1;
  }
  return end;
}

function labelEnd(text: string, from: i32): i32 {
  let at = from;
  for (let c = plainAt(text, at); isLetter(c) || isDigit(c) || c == code("-"); c = plainAt(text, at)) at++;
  return at;
}
