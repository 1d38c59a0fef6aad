// The fields that follow an image: boxes, masks and keypoints.

import { Tensor } from "./tensor";
import { DType, Role, Value } from "./value";

/** Without its role, nothing says that a field has this layout: boxes may be x, y, width, height. */
function check(value: Value, role: Role, name: string, fits: bool): void {
  if (value.role != role) throw new TypeError(`the field lacks the role ${name}; \`cast\` it first`);
  if (!fits) throw new TypeError(`the shape [${value.shape.join(",")}] is not that of the role ${name}`);
}

function zeros(dtype: DType, role: Role, shape: i32[]): Value {
  const value = Value.zeros(dtype, StaticArray.fromArray(shape));
  value.role = role;
  return value;
}

/** A rectangle, in pixels from the image's top left corner. */
@final
export class Box {
  constructor(public x1: f32, public y1: f32, public x2: f32, public y2: f32) {}
}

/** An image's boxes. */
@final
export class Boxes extends Tensor<f32> {
  readonly count: i32;

  /** Wraps a field. To make boxes, call `Boxes.of`. */
  constructor(value: Value) {
    super(value);
    check(value, Role.Boxes, "boxes", value.shape.length == 2 && value.shape[1] == 4);
    this.count = value.shape[0];
  }

  static of(boxes: Box[]): Boxes {
    const all = new Boxes(zeros(DType.F32, Role.Boxes, [boxes.length, 4]));
    for (let i = 0; i < boxes.length; i++) all.set(i, boxes[i]);
    return all;
  }

  /** A copy of one box. */
  get(i: i32): Box {
    return new Box(this[4 * i], this[4 * i + 1], this[4 * i + 2], this[4 * i + 3]);
  }

  set(i: i32, box: Box): void {
    this[4 * i] = box.x1;
    this[4 * i + 1] = box.y1;
    this[4 * i + 2] = box.x2;
    this[4 * i + 3] = box.y2;
  }
}

/** One uint8 mask, or one for each object. */
@final
export class Masks extends Tensor<u8> {
  readonly count: i32;
  readonly height: i32;
  readonly width: i32;

  /** Wraps a field. To make masks, call `blank`. */
  constructor(value: Value) {
    super(value);
    const rank = value.shape.length;
    check(value, Role.Mask, "mask", rank == 2 || rank == 3);
    this.count = rank == 2 ? 1 : value.shape[0];
    this.height = value.shape[rank - 2];
    this.width = value.shape[rank - 1];
  }

  /** As many masks of zeros as these are, and in the same form, at another size. */
  blank(width: i32, height: i32): Masks {
    return new Masks(zeros(DType.U8, Role.Mask, this.shape.slice(0, -2).concat([height, width])));
  }

  /** The flat index of a pixel of mask `n`. */
  @inline
  indexOf(n: i32, x: i32, y: i32): i32 {
    if (<u32>x >= <u32>this.width || <u32>y >= <u32>this.height) throw new RangeError("the pixel is outside the mask");
    return (n * this.height + y) * this.width + x;
  }
}

/** A point, in pixels. Its visibility is 0 if it is not to be seen. Where the data has none it is 1, and is not stored. */
@final
export class Keypoint {
  constructor(public x: f32, public y: f32, public visibility: f32 = 1) {}
}

/** The keypoints of all objects, one object after the other. */
@final
export class Keypoints extends Tensor<f32> {
  /** The number of points in all, and in one object. */
  readonly count: i32;
  readonly perObject: i32;
  private readonly step: i32;

  constructor(value: Value) {
    super(value);
    const rank = value.shape.length;
    check(value, Role.Keypoints, "keypoints", (rank == 2 || rank == 3) && (value.shape[rank - 1] == 2 || value.shape[rank - 1] == 3));
    this.step = value.shape[rank - 1];
    this.perObject = value.shape[rank - 2];
    this.count = (rank == 2 ? 1 : value.shape[0]) * value.shape[rank - 2];
  }

  /** A copy of one point. */
  get(i: i32): Keypoint {
    const at = i * this.step;
    return new Keypoint(this[at], this[at + 1], this.step == 3 ? this[at + 2] : 1);
  }

  set(i: i32, point: Keypoint): void {
    const at = i * this.step;
    this[at] = point.x;
    this[at + 1] = point.y;
    if (this.step == 3) this[at + 2] = point.visibility;
  }
}
