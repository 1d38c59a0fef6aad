import { code, isDigit, isLetter, isOneOf, plainAt } from "./characters";

const MOST_DIGITS = 19;

/** Groups of digits with separators between them, as in "(030) 12-34". All that it tells is of the first `groups` of them. */
export class Digits {
  start: i32 = 0;
  groups: i32 = 0;
  private values: StaticArray<u8> = new StaticArray<u8>(MOST_DIGITS);
  /** For each group: the digits up to its end, its end in the text, and the separator after it, or 0. */
  private totals: StaticArray<i32> = new StaticArray<i32>(MOST_DIGITS);
  private ends: StaticArray<i32> = new StaticArray<i32>(MOST_DIGITS);
  private separators: StaticArray<i32> = new StaticArray<i32>(MOST_DIGITS);
  private available: i32 = 0;
  private firstEnd: i32 = 0;

  constructor(readonly text: string) {}

  get count(): i32 {
    return this.totals[this.groups - 1];
  }

  /** The digits in all groups, taken or not. */
  get total(): i32 {
    return this.available > 0 ? this.totals[this.available - 1] : 0;
  }

  /** With no group taken, it is the end of the first. */
  get end(): i32 {
    return this.groups > 0 ? this.ends[this.groups - 1] : this.firstEnd;
  }

  /** The start, with a plus and an opening bracket that belong to the number. */
  get startWithSigns(): i32 {
    const start = this.plus >= 0 ? this.plus : this.start;
    const closed = this.separator(0) == code(")") || (this.groups > 2 && this.separator(0) == code(" ") && this.separator(1) == code(")"));
    return start - i32(closed && plainAt(this.text, start - 1) == code("("));
  }

  /** The index of a plus before the digits, or -1. */
  get plus(): i32 {
    const at = this.start - 1 - i32(isOneOf(plainAt(this.text, this.start - 1), " ("));
    return plainAt(this.text, at) == code("+") ? at : -1;
  }

  /** The groups' sizes as the digits of a number, such as 334. It is 0 if they do not fit. */
  get shape(): i32 {
    let shape = 0;
    for (let group = 0; group < this.groups; group++) {
      if (group > 8 || this.size(group) > 9) return 0;
      shape = 10 * shape + this.size(group);
    }
    return shape;
  }

  digit(index: i32): i32 {
    return this.values[index];
  }

  size(group: i32): i32 {
    return this.totals[group] - (group > 0 ? this.totals[group - 1] : 0);
  }

  separator(group: i32): i32 {
    return this.separators[group];
  }

  /** Moves to the next digits that can start a number, and takes no group yet. */
  findFrom(from: i32): bool {
    const text = this.text;
    for (let at = from; at < text.length; at++) {
      if (!isDigit(plainAt(text, at))) continue;
      this.start = at;
      while (isDigit(plainAt(text, at))) at++;
      if (this.continuesSomething()) continue;
      this.firstEnd = at;
      this.read();
      return true;
    }
    return false;
  }

  /** Takes the most groups that pass a test and can end a number. */
  takeLongest(test: (digits: Digits) => bool): bool {
    for (this.groups = this.available; this.groups > 0; this.groups--) {
      if (this.count >= 6 && this.canEnd() && test(this)) return true;
    }
    return false;
  }

  /** Whether the digits go on from a word, a decimal point, a time or a longer code. */
  private continuesSomething(): bool {
    const before = plainAt(this.text, this.start - 1);
    return isLetter(before) || (isDigit(plainAt(this.text, this.start - 2)) && isOneOf(before, ".-:"));
  }

  private canEnd(): bool {
    const next = plainAt(this.text, this.end);
    const digitFollows = isDigit(plainAt(this.text, this.end + 1));
    // An extension may follow at once, as in x12 or ext. 12.
    if (isLetter(next)) return next == code("x") || (next == code("e") && plainAt(this.text, this.end + 1) == code("x"));
    return !digitFollows || !isOneOf(next, ".-:");
  }

  private read(): void {
    let count = 0;
    this.groups = this.available = 0;
    for (let at = this.start; at >= 0; this.available++) {
      for (; isDigit(plainAt(this.text, at)); at++) {
        if (count == MOST_DIGITS) return;
        this.values[count++] = <u8>(plainAt(this.text, at) - code("0"));
      }
      this.totals[this.available] = count;
      this.ends[this.available] = at;
      at = this.readSeparator(at);
    }
  }

  /** Notes the sign that parts two groups, which may have spaces around it. Returns the next group's start, or -1. */
  private readSeparator(from: i32): i32 {
    let separator = code(" ");
    this.separators[this.available] = 0;
    for (let at = from; at <= from + 4; at++) {
      const c = plainAt(this.text, at);
      if (isDigit(c)) {
        this.separators[this.available] = separator;
        return at;
      }
      const endsSentence = c == code(".") && at == from && plainAt(this.text, at + 1) == code(" ");
      if (endsSentence || !isOneOf(c, " -./()")) break;
      if (c != code(" ") && separator != code(")")) separator = c;
    }
    return -1;
  }
}
