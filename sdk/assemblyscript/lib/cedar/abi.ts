// The guest's side of the ABI. The compiler transform writes a Step for each operator and registers it.

import { current, reply } from "./host";
import { Reader } from "./reader";
import { Sample } from "./sample";
import { Writer } from "./writer";

export abstract class Step {
  salt: u64 = 0;

  abstract setup(given: Sample): void;

  /** Reads the fields of the request's current sample, and writes its results. */
  abstract apply(request: Reader, results: Writer): void;
}

const specs: string[] = [];
const makers: (() => Step)[] = [];
const steps: Step[] = [];
const results = new Writer();
let specsJson = new ArrayBuffer(0);
let buffer: usize = 0;
let bufferSize: usize = 0;

export function register(spec: string, make: () => Step): void {
  specs.push(spec);
  makers.push(make);
}

export function cedar_specs(): usize {
  specsJson = String.UTF8.encode(`{"operators":[${specs.join(",")}]}`, true);
  return changetype<usize>(specsJson);
}

export function cedar_buffer(size: usize): usize {
  if (size > bufferSize || buffer == 0) {
    if (buffer != 0) heap.free(buffer);
    // Spare room keeps chunks that grow a little at a time from leaving holes that none fits in.
    bufferSize = size + min<usize>(size / 2, 4 << 20);
    buffer = heap.alloc(bufferSize);
  }
  return buffer;
}

export function cedar_setup(index: i32, operator: i32, salt: u64, params: usize): void {
  enter(0);
  const table = Reader.inMemory(params);
  table.nextSample();
  const step = makers[operator]();
  step.salt = salt;
  steps[index] = step;
  step.setup(table.fields(false));
}

export function cedar_run(index: i32, table: usize): void {
  do {
    const step = steps[index];
    const request = Reader.inMemory(table);
    for (let i: u32 = 0; i < request.count; i++) {
      enter(i);
      request.nextSample();
      step.apply(request, results);
    }
    index = reply(results.finish());
  } while (index >= 0);
  results.release();
}

@inline
function enter(sample: i32): void {
  current.index = sample;
  current.failed = false;
  current.line = 0;
}
