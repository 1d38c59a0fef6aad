import { fromValue, toValue } from "./convert";
import { Struct } from "./struct";
import { Value } from "./value";

/** Named fields. An operator that takes a Sample sees them all, and may add or remove any. */
@final
export class Sample {
  readonly values: Map<string, Value> = new Map<string, Value>();

  get names(): string[] {
    return this.values.keys();
  }

  has(name: string): bool {
    return this.find(name) !== null;
  }

  /**
   * A field, or a struct's member by a path such as `meta.url`, as any type that an operator's argument
   * can have. It aborts if the value has another.
   */
  get<T>(name: string): T {
    const value = this.find(name);
    if (value === null) throw new Error(`the sample has no field "${name}"; it has: ${this.names.join(", ")}`);
    return fromValue<T>(value);
  }

  set<T>(name: string, x: T): void {
    this.values.set(name, toValue<T>(x));
  }

  delete(name: string): void {
    this.values.delete(name);
  }

  private find(path: string): Value | null {
    for (let end = path.length; end >= 0; end = end > 0 ? path.lastIndexOf(".", end - 1) : -1) {
      const name = path.slice(0, end);
      if (this.values.has(name)) return Struct.follow(this.values.get(name), path, end);
    }
    return null;
  }
}
