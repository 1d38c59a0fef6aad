/** A text in which parts are replaced, from left to right. */
export class Edit {
  /** Where the last replaced part ends. */
  done: i32 = 0;
  private parts: string[] = [];

  constructor(private text: string) {}

  replace(start: i32, end: i32, replacement: string): void {
    this.parts.push(this.text.slice(this.done, start));
    this.parts.push(replacement);
    this.done = end;
  }

  result(): string {
    if (this.done == 0) return this.text;
    this.parts.push(this.text.slice(this.done));
    return this.parts.join("");
  }
}
