import { Tensor } from "./tensor";
import { DType, Value } from "./value";

/** The size of an image, which is all that a warp sees of it. */
@final
export class Size {
  readonly width: i32;
  readonly height: i32;

  constructor(value: Value) {
    const sides = new Tensor<i64>(value);
    this.width = <i32>sides[0];
    this.height = <i32>sides[1];
  }
}

/**
 * How the engine is to move an image, with its masks, boxes and keypoints. Positions count pixels from the top left
 * corner, with y downwards, so the first pixel's centre is (0.5, 0.5). Each method adds a move after those so far.
 *
 * Its first nine elements are the matrix, row by row, which takes (x, y, 1) in the old image to a multiple of
 * (x, y, 1) in the new one. The new width and height follow.
 */
@final
export class Warp extends Tensor<f64> {
  /** Leaves an image of this size as it is. */
  constructor(size: Size) {
    super(Value.zeros(DType.F64, [11]));
    for (let i = 0; i < 9; i += 4) this[i] = 1;
    this[9] = size.width;
    this[10] = size.height;
  }

  /** Moves by any 3 x 3 matrix, such as one with a perspective. It is given row by row. */
  then(matrix: f64[]): Warp {
    if (matrix.length != 9) throw new RangeError(`a matrix has 9 numbers, not ${matrix.length}`);
    for (let j = 0; j < 3; j++) {
      const a = this[j], b = this[3 + j], c = this[6 + j];
      for (let i = 0; i < 9; i += 3) this[i + j] = matrix[i] * a + matrix[i + 1] * b + matrix[i + 2] * c;
    }
    return this;
  }

  /** Shifts to the right and down. */
  translate(x: f64, y: f64): Warp {
    return this.then([1, 0, x, 0, 1, y, 0, 0, 1]);
  }

  /** Turns anticlockwise about the centre. */
  rotate(degrees: f64): Warp {
    const sin = Math.sin(degrees * (Math.PI / 180)), cos = Math.cos(degrees * (Math.PI / 180));
    return this.aboutCentre(cos, sin, -sin, cos);
  }

  /** Zooms about the centre. A negative factor mirrors. */
  scale(x: f64, y: f64): Warp {
    return this.aboutCentre(x, 0, 0, y);
  }

  /** Shifts each row by `x` times its distance below the centre, and each column down by `y` times its distance to the right of it. */
  shear(x: f64, y: f64): Warp {
    return this.aboutCentre(1, x, y, 1);
  }

  /** Stretches the image to a new size. */
  resize(width: i32, height: i32): Warp {
    return this.then([<f64>width / this[9], 0, 0, 0, <f64>height / this[10], 0, 0, 0, 1]).crop(0, 0, width, height);
  }

  /** Keeps the rectangle whose top left is (x, y). It may reach outside the image. */
  crop(x: f64, y: f64, width: i32, height: i32): Warp {
    this[9] = width;
    this[10] = height;
    return this.translate(-x, -y);
  }

  private aboutCentre(a: f64, b: f64, c: f64, d: f64): Warp {
    const x = this[9] / 2, y = this[10] / 2;
    return this.translate(-x, -y).then([a, b, 0, c, d, 0, 0, 0, 1]).translate(x, y);
  }
}
