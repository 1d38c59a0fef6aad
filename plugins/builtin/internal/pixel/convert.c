//go:build amd64 || arm64

#include "../lanes/lanes.h"
#include "vector.h"

// unit returns x / 255, correctly rounded for every byte x, without a division. The first product is exact.
INLINE floats unit(ints levels) {
  floats x = to_floats(levels);
  return x * 0x1.01p-8f + x * (float)(1.0 / 255 - 0x1.01p-8);
}

// to_float takes three vectors at a time: one of each channel to split, or a whole number of pixels of any format.
INLINE void to_float(float *dst, const uint8_t *src, size_t elements, int channels, const float *norm, size_t plane,
                     int from_float, int normalize, int split) {
  floats mean[3], std[3], v[3];
  for (int i = 0; normalize && i < 3 * ELEMENTS; i++) {
    int c = split ? i / ELEMENTS : i % channels;
    mean[i / ELEMENTS][i % ELEMENTS] = norm[c], std[i / ELEMENTS][i % ELEMENTS] = norm[4 + c];
  }
  for (; elements > 0; elements -= 3 * ELEMENTS, src += 3 * (from_float ? VECTOR : ELEMENTS), dst += (split ? 1 : 3) * ELEMENTS) {
    ints levels[3];
    if (split && from_float) load_rgb32(v, (const float *)src);
    if (split && !from_float) load_rgb8(levels, src);
    UNROLLED for (int i = 0; i < 3; i++) {
      if (!from_float) v[i] = unit(split ? levels[i] : bytes_to_ints(src + ELEMENTS * i));
      if (from_float && !split) v[i] = load_floats(src + VECTOR * i);
      if (normalize) v[i] = (v[i] - mean[i]) / std[i];
      store_floats(dst + i * (split ? plane : ELEMENTS), v[i]);
    }
  }
}

TARGET size_t cedar_to_float(uint8_t *dst, const uint8_t *src, size_t pixels, int channels, int from_float, const float *norm,
                             size_t plane) {
  if (plane && channels != 3) return 0;
  size_t elements = pixels * channels / (3 * ELEMENTS) * (3 * ELEMENTS);
  switch (!!from_float << 2 | !!norm << 1 | !!plane) {
#define CASE(n) case n: to_float((float *)dst, src, elements, channels, norm, plane, n >> 2, n >> 1 & 1, n & 1); break
    CASE(0); CASE(1); CASE(2); CASE(3); CASE(4); CASE(5); CASE(6); CASE(7);
  }
  return elements / channels;
}

// cedar_split_rgb8 gives each lane 16 pixels, and takes a channel's bytes from each third of them in turn.
TARGET size_t cedar_split_rgb8(uint8_t *dst, const uint8_t *src, size_t pixels, size_t plane) {
  bytes places[3][3];
  UNROLLED for (int i = 0; i < 9; i++) {
    bytes at = BYTES(0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 33, 36, 39, 42, 45) + (int8_t)(i / 3 - i % 3 * 16);
    places[i / 3][i % 3] = at | (bytes)(at > 15);
  }
  size_t p = 0;
  for (; p + VECTOR <= pixels; p += VECTOR, src += 3 * VECTOR) {
    ints a = load_lanes(src, 48), b = load_lanes(src + 16, 48), c = load_lanes(src + 32, 48);
    UNROLLED for (int i = 0; i < 3; i++) store(dst + i * plane + p, shuffle(a, places[i][0]) | shuffle(b, places[i][1]) | shuffle(c, places[i][2]));
  }
  return p;
}

INLINE void gray8(uint8_t *dst, const uint8_t *src, int copies) {
  const ints with_green = (TRIPLES + 1) << 16 | ~0xff00ff;
  ints v = load_triples(src), rg = shuffle(v, (bytes)(TRIPLES | with_green)), bg = shuffle(v, (bytes)((TRIPLES + 2) | with_green));
  // Green's weight of 38470 does not fit a signed word, so it is applied in halves. The luma is each sum's third byte.
  ints sums = dot_pairs(rg, all_ints(19595 | 19235 << 16)) + dot_pairs(bg, all_ints(7471 | 19235 << 16)) + (1 << 15);
  if (copies == 1) store_heads(dst, 4, 4, shuffle(sums, BYTES(2, 6, 10, 14, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)));
  else store_heads(dst, 12, 12, shuffle(sums, BYTES(2, 2, 2, 6, 6, 6, 10, 10, 10, 14, 14, 14, 0, 0, 0, 0)));
}

INLINE void gray32(float *dst, const float *src, int copies) {
  floats c[3];
  load_rgb32(c, src);
  floats luma = c[0] * 0.2989f + c[1] * 0.587f + c[2] * 0.114f;
  if (copies == 1) store_floats(dst, luma);
  else store_rgb32(dst, luma, luma, luma);
}

TARGET size_t cedar_gray_rgb(uint8_t *dst, const uint8_t *src, size_t pixels, int is_float, int copies) {
  size_t p = 0;
  for (; is_float && p + ELEMENTS <= pixels; p += ELEMENTS) gray32((float *)dst + copies * p, (const float *)src + 3 * p, copies);
  for (; !is_float && p + ELEMENTS <= pixels; p += ELEMENTS) gray8(dst + copies * p, src + 3 * p, copies);
  return p;
}

// cedar_mirror reverses as many whole pixels as fit a lane at a time. Later stores overwrite the rest.
TARGET size_t cedar_mirror(uint8_t *dst, size_t dst_stride, const uint8_t *src, ptrdiff_t src_stride, int rows, size_t width,
                           int pixel_size) {
  size_t step = 16 / pixel_size * pixel_size, size = width * pixel_size, i = 0;
  bytes reverse = {0};
  for (size_t b = 0; b < step; b++) reverse[b] = 16 - (b / pixel_size + 1) * pixel_size + b % pixel_size;
  for (; rows > 0; rows--, dst += dst_stride, src += src_stride)
    for (i = 0; i + 16 <= size; i += step) STORE(lane, dst + i, lane_of(shuffle(load_lanes(src + size - 16 - i, 0), reverse), 0));
  return i / pixel_size;
}

// one_nan makes all NaNs the same, as the Go twin does.
INLINE floats one_nan(floats v) { return CHOOSE(v != v, (floats)all_ints(0x7fc00000), v); }

INLINE ints to_bfloat(const uint8_t *src) {
  unsigned_ints bits = (unsigned_ints)one_nan((floats)load_lanes(src, 32));
  return (ints)(bits + (bits >> 16 & 1) + 0x7fff) >> 16;
}

TARGET size_t cedar_round(uint8_t *dst, const uint8_t *src, size_t n, int bfloat) {
  size_t i = 0;
  for (; bfloat && i + 2 * ELEMENTS <= n; i += 2 * ELEMENTS) store(dst + 2 * i, (ints)pack_ints(to_bfloat(src + 4 * i), to_bfloat(src + 4 * i + 16)));
  for (; !bfloat && i + ELEMENTS <= n; i += ELEMENTS) store_halves(dst + 2 * i, one_nan(load_floats(src + 4 * i)));
  return i;
}
