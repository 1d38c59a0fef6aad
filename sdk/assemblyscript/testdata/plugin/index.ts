// Every feature of the SDK, for cases.yaml and the Go tests.

import { assetText, Boxes, fail, Image, Keypoints, Masks, Rng, Role, Sample, Size, Struct, Tensor, Value, Warp } from "cedar";
import "./vectors";

class Everything {
  /** Needs no default. */
  public count!: u8;
  @param({ min: -1, max: 1 }) scale: f32 = -0.5;
  loud: bool = false;
  /**
   * One of two
   * modes.
   */
  @param({ choices: ["a", "b"] })
  mode: string = "a";
  note: string | null = null;
  windowSizes: i32[] = [1, 2];
  weights: f32[] = [];
  words: string[] = ["x"];
}

/** Shows its parameters. */
// @ts-ignore
@transform({ name: "show", cost: 2.5 })
function showParams(text: string, p: Everything): string {
  const note = p.note;
  return `${p.count} ${p.scale} ${p.loud} ${p.mode} ${note ? note : "-"} ${p.windowSizes.join(",")} ${p.weights.join(",")} ${p.words.join(",")}`;
}

class Vocabulary {
  private ids: Map<string, i32> = new Map<string, i32>();

  setup(): void {
    const words = assetText("vocabulary").split("\n");
    for (let i = 0; i < words.length; i++) this.ids.set(words[i], i);
    console.log(`read ${words.length} words`);
  }

  id(word: string): i32 {
    if (this.ids.has(word)) return this.ids.get(word);
    fail(`unknown word ${word}`);
    return 0;
  }
}

@transform({ writes: "tokens" })
function tokenize(text: string, vocabulary: Vocabulary): Tensor<i32> {
  const words = text.split(" ");
  const tokens = Tensor.zeros<i32>([words.length]);
  for (let i = 0; i < words.length; i++) tokens[i] = vocabulary.id(words[i]);
  tokens.role = Role.Tokens;
  return tokens;
}

@filter
function positive(label: i64): bool {
  return label > 0;
}

@flatMap
function words(text: string): string[] {
  return text.length > 0 ? text.split(" ") : [];
}

@transform({ writes: ["image", "mask"] })
function blank(image: Image, mask: Tensor<f32>): void {
  image.fillRect(-1, 1, 2, i32.MAX_VALUE, 7);
  mask.fill(0.5, 1);
}

@transform({ crops: true })
function randomRow(image: Image, rng: Rng): Image {
  return image.crop(0, rng.below(image.height), image.width, 1);
}

@transform
function draw(label: i64, rng: Rng): f64 {
  return rng.uniform(2, 5);
}

@transform
function rename(sample: Sample, key: string): void {
  sample.set("copy", sample.get<Image>("image"));
  sample.set("title", key + ":" + sample.get<string[]>("names").join("+"));
  sample.delete("names");
}

@batchTransform({ writes: "lengths" })
function lengths(text: string[]): i32[] {
  return text.map<i32>((s: string): i32 => s.length);
}

const ONES = Tensor.from<i32>([1, 1]);

@transform({ writes: "sums" })
function constant(label: i64): Tensor<i32> {
  return ONES;
}

@transform
function increment(sums: Tensor<i32>): void {
  sums[0] += 1;
}

@transform
function crash(image: Image, other: Tensor<u8>, how: string): void {
  if (how == "throw") {
    throw new Error("thrown é");
  } else if (how == "index") {
    image[image.length] = 0;
  }
  if (how == "write") other[0] = 1;
  assert(how != "assert");
}

class Churned {
  text!: string;
  pages!: i32;
}

@transform
function churn(text: string): Churned {
  return { text: text.toUpperCase().split(" ").reverse().join(" "), pages: memory.size() };
}

@transform({ pointwise: true })
function double(image: Image): void {
  const table = new StaticArray<u8>(256);
  for (let level = 0; level < 256; level++) table[level] = <u8>min(2 * level, 255);
  image.remap(table);
}

class View {
  image!: Image;
  view: i64 = 0;
}

@flatMap
function twoViews(image: Image): View[] {
  return [{ image, view: 0 }, { image, view: 1 }];
}

@flatMap
function withExtra(sample: Sample): Sample[] {
  const extra = new Sample();
  extra.set("flags", [true, false]);
  return [sample, extra];
}

class Annotated {
  image!: Image;
  masks!: Tensor<u8>;
  boxes!: Tensor<f32>;
  keypoints!: Tensor<f32>;
}

/** Exchanges x and y in an image and its targets, each of which becomes a new tensor. */
@transform
function transpose(image: Image, masks: Tensor<u8>, boxes: Tensor<f32>, keypoints: Tensor<f32>): Annotated {
  const width = image.width, height = image.height;
  const out: Annotated = {
    image: Image.black(height, width, image.channels),
    masks: Tensor.zeros<u8>([masks.dim(0), width, height]),
    boxes: Tensor.zeros<f32>(boxes.shape),
    keypoints: Tensor.zeros<f32>(keypoints.shape),
  };
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      for (let c = 0; c < image.channels; c++) out.image[out.image.indexOf(y, x) + c] = image[image.indexOf(x, y) + c];
      for (let n = 0; n < masks.dim(0); n++) out.masks[(n * width + x) * height + y] = masks[(n * height + y) * width + x];
    }
  }
  for (let i = 0; i < boxes.length; i++) out.boxes[i] = boxes[i ^ 1];
  for (let i = 0; i < keypoints.length; i++) out.keypoints[i] = keypoints[i + (i % 3 == 0 ? 1 : i % 3 == 1 ? -1 : 0)];
  return out;
}

/** The operator of sdk/testdata/structs.yaml. */
@transform
function tidy(messages: Struct[]): void {
  let names: string[] = [];
  for (let i = 0; i < messages.length; i++) {
    const message = messages[i];
    message.set("role", message.get<string>("role").toUpperCase());
    message.delete("draft");
    names = names.concat(message.names);
  }
  const summary = new Struct().set("names", names).set("done", Value.from(true)).set("note", new Value());
  messages.push(new Struct().set("summary", summary));
}

@transform
function widen(data: Value): Tensor<f32> {
  return Tensor.fromBFloat16(data);
}

@transform
function lift(sample: Sample): void {
  sample.set("url", sample.get<string>("meta.a.b.url"));
}

class Signed {
  text!: string;
  title: string | null = null;
  length: i64 = 0;
}

/** This and `untitled` are the operators of sdk/testdata/fields.yaml. */
@transform
function sign(text: string, title: string | null, author: string | null): Signed {
  const signed = author !== null ? text + author : text;
  return { text: signed, title: title !== null ? title.toUpperCase() : null, length: signed.length };
}

@filter
function untitled(title: string | null): bool {
  return title === null;
}

@transform({ writes: ["image", "mask"] })
function clear(image: Image, mask: Tensor<u8> | null): void {
  image[0] = 0;
  if (mask !== null) mask[0] = 0;
}

class Rotate {
  degrees: f64[] = [0, 0];
}

/** This, `tour` and `nudge` are the operators of sdk/testdata/warps.yaml. */
@transform
function rotate(size: Size, p: Rotate, rng: Rng): Warp {
  return new Warp(size).rotate(rng.uniform(p.degrees[0], p.degrees[1]));
}

@transform
function tour(size: Size): Warp {
  return new Warp(size).translate(2, -1).scale(0.5, -1).shear(-1, 1).resize(24, 8).crop(4, 2, 20, 9).then([1, 0, 0, 0, 1, 0, 0.001, 0, 1]);
}

@transform({ writes: ["boxes", "masks", "keypoints"] })
function nudge(boxes: Boxes, masks: Masks, keypoints: Keypoints): void {
  for (let i = 0; i < boxes.count; i++) {
    const box = boxes.get(i);
    box.x1 += 1;
    box.y2 += box.y2 - box.y1;
    boxes.set(i, box);
  }
  for (let n = 0; n < masks.count; n++) masks[masks.indexOf(n, masks.width - 1, 0)] = <u8>(n + 1);
  for (let i = 0; i < keypoints.count; i++) {
    const point = keypoints.get(i);
    point.x += point.visibility;
    point.y += 1;
    keypoints.set(i, point);
  }
}

class Remade {
  boxes!: Boxes;
  masks!: Masks;
}

@transform
function remake(boxes: Boxes, masks: Masks): Remade {
  return { boxes: Boxes.of([boxes.get(1)]), masks: masks.blank(3, 1) };
}

@transform({ movesPixels: true })
function reversePixels(image: Image): void {
  for (let i = 0, j = image.length - 1; i < j; i++, j--) {
    const first = image[i];
    image[i] = image[j];
    image[j] = first;
  }
}
