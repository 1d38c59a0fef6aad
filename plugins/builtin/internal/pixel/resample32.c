//go:build amd64 || arm64

// Resizing of float32 pixels.
#include "../lanes/lanes.h"
#include "vector.h"

// add_tap leaves out a value that has no weight: it may be an infinity, or lie past the row's end.
INLINE floats add_tap(floats sum, floats values, floats weight) { return sum + (floats)((ints)values & (weight != 0)) * weight; }

// horizontal_f32 makes a column in each lane.
INLINE void horizontal_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                           size_t size, const int32_t *start, const float *weights, int taps, int used) {
#define PIXELS(t) (floats) BY_LANE(LOAD(lane, in + at[l] + t * size))
#define WEIGHTS(t) (floats) int_per_lane(weights + t, taps * sizeof *weights)
  for (int x = 0; x < width; x += LANES, start += LANES, weights += LANES * taps) {
    floats held[4];
    size_t at[LANES];
    UNROLLED for (int t = 0; t < 4; t++) held[t] = WEIGHTS(t);
    UNROLLED for (int l = 0; l < LANES; l++) at[l] = start[l] * size;
    const uint8_t *in = src;
    uint8_t *out = dst + x * size;
    for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
      floats sum = {0};
      UNROLLED for (int t = 0; t < 4; t++)
        if (t < used) sum = add_tap(sum, PIXELS(t), held[t]);
      for (int t = 4; t < used; t++) sum = add_tap(sum, PIXELS(t), WEIGHTS(t));
      store_lanes(out, size, (ints)sum);
    }
  }
}

// by_tap loads four floats from each of ELEMENTS places, and returns the firsts, the seconds and so on.
INLINE void by_tap(floats out[4], const float *base, const size_t at[ELEMENTS]) {
  floats v[4];
  UNROLLED for (int p = 0; p < 4; p++) v[p] = (floats)BY_LANE(LOAD(lane, base + at[p + 4 * l]));
  floats a = PICK(v[0], 0, 1, v[1], 0, 1), b = PICK(v[2], 0, 1, v[3], 0, 1);
  floats c = PICK(v[0], 2, 3, v[1], 2, 3), d = PICK(v[2], 2, 3, v[3], 2, 3);
  out[0] = PICK(a, 0, 2, b, 0, 2), out[1] = PICK(a, 1, 3, b, 1, 3);
  out[2] = PICK(c, 0, 2, d, 0, 2), out[3] = PICK(c, 1, 3, d, 1, 3);
}

// horizontal_gray32 takes four taps a pass over the rows, and keeps the sums in dst between passes.
INLINE void horizontal_gray32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                              const int32_t *start, const float *weights, int taps) {
  for (int x = 0; x < width; x += ELEMENTS, start += ELEMENTS, weights += ELEMENTS * taps) {
    size_t at[ELEMENTS], weights_at[ELEMENTS];
    UNROLLED for (int p = 0; p < ELEMENTS; p++) at[p] = start[p], weights_at[p] = p * taps;
    for (int t = 0; t < taps; t += 4) {
      floats held[4], values[4];
      by_tap(held, weights + t, weights_at);
      for (int y = 0; y < rows; y++) {
        float *out = (float *)(dst + y * dst_stride) + x;
        floats sum = t ? load_floats(out) : all(0);
        by_tap(values, (const float *)(src + y * src_stride) + t, at);
        UNROLLED for (int i = 0; i < 4; i++) sum = add_tap(sum, values[i], held[i]);
        store_floats(out, sum);
      }
    }
  }
}

TARGET void cedar_horizontal_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                               int channels, const int32_t *start, const float *weights, int taps, int used) {
  size_t size = channels * sizeof(float);
  if (channels == 1)
    horizontal_gray32(dst, dst_stride, src, src_stride, rows, width, start, weights, taps);
  else if (channels == 3 && used <= 2)
    horizontal_f32(dst, dst_stride, src, src_stride, rows, width, 12, start, weights, 4, 2);
  else if (channels == 3 && used == 3)
    horizontal_f32(dst, dst_stride, src, src_stride, rows, width, 12, start, weights, 4, 3);
  else if (channels == 3 && used == 4)
    horizontal_f32(dst, dst_stride, src, src_stride, rows, width, 12, start, weights, 4, 4);
  else
    horizontal_f32(dst, dst_stride, src, src_stride, rows, width, size, start, weights, taps, used);
}

TARGET void cedar_vertical_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                             const int32_t *start, const int32_t *count, const float *weights, int taps) {
  for (int y = 0; y < rows; y++, dst += dst_stride, weights += taps)
    for (size_t next = 0; next < size; next += 4 * VECTOR) {
      size_t i = next < size - 4 * VECTOR ? next : size - 4 * VECTOR;
      const uint8_t *in = src + start[y] * src_stride + i;
      floats sum[4] = {0};
      for (int t = 0; t < count[y]; t++, in += src_stride) {
        if (weights[t] == 0) continue;
        UNROLLED for (int v = 0; v < 4; v++)
          sum[v] += load_floats(in + VECTOR * v) * weights[t];
      }
      UNROLLED for (int v = 0; v < 4; v++) store_floats(dst + i + VECTOR * v, sum[v]);
    }
}
