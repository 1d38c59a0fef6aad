// Operators that let the test reach the frame codec and the random stream.

import { Rng } from "cedar";
import { Reader } from "cedar/reader";
import { Value } from "cedar/value";
import { Writer } from "cedar/writer";

class Recoded {
  table!: Uint8Array;
  /** A line for each sample and each value. */
  lines!: string;
}

@transform
function recode(frame: Uint8Array): Recoded {
  const reader = new Reader(frame.dataStart, frame.dataStart, frame.length);
  const writer = new Writer(frame.dataStart);
  let lines = "";
  for (let i: u32 = 0; i < reader.count; i++) {
    reader.nextSample();
    writer.sample(reader.origin, reader.seed, reader.key);
    lines += `${reader.key} ${reader.seed} ${reader.origin}\n`;
    const sample = reader.fields(true);
    writer.fields(sample);
    const names = sample.names;
    for (let j = 0; j < names.length; j++) lines += names[j] + " " + show(sample.values.get(names[j]));
  }
  const address = writer.finish();
  const table = new Uint8Array(load<u32>(address, 12));
  memory.copy(table.dataStart, address, table.length);
  return { table, lines };
}

function show(value: Value): string {
  let line = `${value.kind} ${value.dtype} ${value.role} [${value.shape.join(" ")}] `;
  for (let i: usize = 0; i < value.size; i++) line += load<u8>(value.address + i).toString(16).padStart(2, "0");
  line += "\n";
  const items = value.items;
  if (items !== null) {
    for (let i = 0; i < items.length; i++) line += show(items[i]);
  }
  return line;
}

class Draws {
  next: u64[] = [];
  float: f64[] = [];
  below: i32[] = [];
}

@transform
function draws(seed: u64, salt: u64, belowOf: i32[]): Draws {
  const out = new Draws();
  const a = new Rng(seed, salt), b = new Rng(seed, salt), c = new Rng(seed, salt);
  for (let i = 0; i < 4; i++) {
    out.next.push(a.next());
    out.float.push(b.float());
  }
  for (let i = 0; i < belowOf.length; i++) out.below.push(c.below(belowOf[i]));
  return out;
}
