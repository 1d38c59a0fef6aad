import { fromValue, toValue } from "./convert";
import { Kind, Value } from "./value";

/** Named members in a fixed order, such as those of a JSON object. A struct within one is a view of it. */
@final
export class Struct {
  /** Each name as a string, and then its value, as in a frame. */
  private readonly items: Value[];

  /** Wraps a field, or with no argument makes a struct with no members. */
  constructor(readonly value: Value = Value.container(Kind.Struct, [])) {
    value.expect(Kind.Struct);
    this.items = value.items!;
  }

  get names(): string[] {
    const names = new Array<string>();
    for (let i = 0; i < this.items.length; i += 2) names.push(fromValue<string>(this.items[i]));
    return names;
  }

  has(name: string): bool {
    return this.find(name) >= 0;
  }

  /** A member as any type that an operator's argument can have. It aborts if the member has another. */
  get<T>(name: string): T {
    const at = this.find(name);
    if (at < 0) throw new Error(`the struct has no member "${name}"; it has: ${this.names.join(", ")}`);
    return fromValue<T>(this.items[at + 1]);
  }

  /** Replaces a member in its place, or adds it at the end. */
  set<T>(name: string, x: T): Struct {
    const at = this.find(name);
    if (at < 0) this.items.push(toValue<string>(name));
    this.items[at < 0 ? this.items.length : at + 1] = toValue<T>(x);
    return this;
  }

  delete(name: string): void {
    const at = this.find(name);
    if (at >= 0) this.items.splice(at, 2);
  }

  /** Follows the part of a dotted path after `start`. A member's own name may hold dots, and the longest wins. */
  static follow(value: Value, path: string, start: i32): Value | null {
    if (start == path.length) return value;
    if (value.kind != Kind.Struct) return null;
    const struct = new Struct(value);
    for (let end = path.length; end > start; end = path.lastIndexOf(".", end - 1)) {
      const at = struct.find(path.slice(start + 1, end));
      if (at >= 0) return Struct.follow(struct.items[at + 1], path, end);
    }
    return null;
  }

  private find(name: string): i32 {
    const wanted = String.UTF8.encode(name);
    const size = <usize>wanted.byteLength;
    for (let i = 0; i < this.items.length; i += 2) {
      const own = this.items[i];
      if (own.size == size && memory.compare(own.address, changetype<usize>(wanted), size) == 0) return i;
    }
    return -1;
  }
}
