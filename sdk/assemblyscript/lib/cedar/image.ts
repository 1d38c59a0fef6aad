import { Tensor } from "./tensor";
import { DType, Kind, Role, Value } from "./value";

/** A uint8 tensor of height x width x channel. */
@final
export class Image extends Tensor<u8> {
  readonly height: i32;
  readonly width: i32;
  readonly channels: i32;

  /** Wraps a field. To make an image, call `Image.black`. */
  constructor(value: Value) {
    super(value);
    value.expect(Kind.Tensor, DType.U8, 3);
    if (value.role == Role.Planar) throw new TypeError("the image has its channels first; put this step before channels_first");
    this.height = value.shape[0];
    this.width = value.shape[1];
    this.channels = value.shape[2];
  }

  static black(width: i32, height: i32, channels: i32 = 3): Image {
    const value = Value.zeros(DType.U8, [height, width, channels]);
    value.role = Role.Image;
    return new Image(value);
  }

  /** The flat index of a pixel's first channel. */
  @inline
  indexOf(x: i32, y: i32): i32 {
    if (<u32>x >= <u32>this.width || <u32>y >= <u32>this.height) this.outside(x, y);
    return (y * this.width + x) * this.channels;
  }

  /** Sets every channel of a rectangle. The part outside the image is ignored. */
  fillRect(x: i32, y: i32, width: i32, height: i32, level: u8): void {
    const left = max(x, 0);
    const right = <i32>min<i64>(max<i64>(<i64>x + width, 0), this.width);
    const bottom = <i32>min<i64>(max<i64>(<i64>y + height, 0), this.height);
    for (let row = max(y, 0); row < bottom && left < right; row++) {
      const start = this.indexOf(left, row);
      this.fill(level, start, start + (right - left) * this.channels);
    }
  }

  /** Replaces each value `v` with `table[v]`. It is several times as fast as a loop over `image[i]`. */
  remap(table: StaticArray<u8>): void {
    if (table.length != 256) throw new RangeError(`the table has ${table.length} levels, not 256`);
    if (this.length > 0) this[0] = this[0]; // Aborts in a read-only view.
    const levels = changetype<usize>(table);
    const end = this.dataStart + this.length;
    let at = this.dataStart;
    for (; at + 8 <= end; at += 8) {
      store<u32>(at, remapFour(levels, load<u32>(at)));
      store<u32>(at, remapFour(levels, load<u32>(at, 4)), 4);
    }
    for (; at < end; at++) store<u8>(at, load<u8>(levels + load<u8>(at)));
  }

  /** A copy of a rectangle, which must lie inside the image. */
  crop(x: i32, y: i32, width: i32, height: i32): Image {
    const out = Image.black(width, height, this.channels);
    if (out.length > 0) this.indexOf(x + width - 1, y + height - 1);
    const rowSize = width * this.channels;
    for (let row = 0; row < height && width > 0; row++) {
      memory.copy(out.dataStart + row * rowSize, this.dataStart + this.indexOf(x, y + row), rowSize);
    }
    return out;
  }

  private outside(x: i32, y: i32): void {
    throw new RangeError(`pixel (${x}, ${y}) is outside an image ${this.width} wide and ${this.height} high`);
  }
}

@inline
function remapFour(levels: usize, four: u32): u32 {
  return <u32>load<u8>(levels + (four & 0xff)) | (<u32>load<u8>(levels + ((four >> 8) & 0xff)) << 8) |
    (<u32>load<u8>(levels + ((four >> 16) & 0xff)) << 16) | (<u32>load<u8>(levels + (four >> 24)) << 24);
}
