import { fromValue, toValue } from "./convert";
import { Value } from "./value";

/** Named fields. An operator that takes a Sample sees them all, and may add or remove any. */
@final
export class Sample {
  readonly values: Map<string, Value> = new Map<string, Value>();

  get names(): string[] {
    return this.values.keys();
  }

  has(name: string): bool {
    return this.values.has(name);
  }

  /** A field as any type that an operator's argument can have. It aborts if the field has another. */
  get<T>(name: string): T {
    if (!this.has(name)) throw new Error(`the sample has no field "${name}"; it has: ${this.names.join(", ")}`);
    return fromValue<T>(this.values.get(name));
  }

  set<T>(name: string, x: T): void {
    this.values.set(name, toValue<T>(x));
  }

  delete(name: string): void {
    this.values.delete(name);
  }
}
