const GOLDEN: u64 = 0x9e3779b97f4a7c15;

@inline
function mix(z: u64): u64 {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/** The random stream of one step on one sample. Every SDK gives the same numbers. */
@final
export class Rng {
  private state: u64;

  constructor(seed: u64, salt: u64) {
    this.state = mix(mix(seed + GOLDEN) ^ salt);
  }

  /** The next 64 bits. */
  next(): u64 {
    this.state += GOLDEN;
    return mix(this.state);
  }

  /** A number in [0, 1). */
  float(): f64 {
    return <f64>(this.next() >> 11) / 9007199254740992.0;
  }

  /** A number between `low` and `high`. */
  uniform(low: f64, high: f64): f64 {
    return low + (high - low) * this.float();
  }

  /** An integer in [0, n), or 0 if `n` is 0. */
  below(n: i32): i32 {
    if (n < 0) throw new RangeError(`below(${n}) needs a bound that is not negative`);
    // The high half of a 128-bit product, from two halves that cannot overflow.
    const x = this.next();
    return <i32>(((x >> 32) * <u64>n + (((x & 0xffffffff) * <u64>n) >> 32)) >> 32);
  }

  /** True with probability `p`. */
  chance(p: f64): bool {
    return this.float() < p;
  }
}
