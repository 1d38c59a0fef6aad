// Finding and sampling the positions of a warp.
#include "avx2.h"

INLINE __m256d ramp(__m256d centers, const double *r) { return centers * r[0] + r[1] + r[2]; }

AVX2 size_t cedar_locate(double *restrict xs, double *restrict ys, size_t n, const double *restrict ramps, int divide) {
  __m256d centers = {0.5, 1.5, 2.5, 3.5};
  size_t i = 0;
  for (; i + 4 <= n; i += 4, centers += 4) {
    __m256d x = ramp(centers, ramps), y = ramp(centers, ramps + 3);
    if (divide) {
      __m256d depth = ramp(centers, ramps + 6);
      x /= depth, y /= depth;
    }
    _mm256_storeu_pd(xs + i, x);
    _mm256_storeu_pd(ys + i, y);
  }
  return i;
}

// within has a bit for each of four positions that lies from low up to the image's size.
INLINE int within(__m256d x, __m256d y, double low, cedar_image m) {
  __m256d from = _mm256_set1_pd(low);
  __m256d across = _mm256_and_pd(_mm256_cmp_pd(x, from, _CMP_GE_OQ), _mm256_cmp_pd(x, _mm256_set1_pd(m.width), _CMP_LT_OQ));
  __m256d down = _mm256_and_pd(_mm256_cmp_pd(y, from, _CMP_GE_OQ), _mm256_cmp_pd(y, _mm256_set1_pd(m.height), _CMP_LT_OQ));
  return _mm256_movemask_pd(_mm256_and_pd(across, down));
}

// offsets finds the pixels at four positions, of which only those inside the image mean anything.
INLINE __m256i offsets(__m256d x, __m256d y, cedar_image m, int size) {
  __m256i rows = _mm256_mul_epu32(_mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(y)), _mm256_set1_epi64x(m.stride));
  return rows + _mm256_mul_epu32(_mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(x)), _mm256_set1_epi64x(size));
}

// all_within reports whether four positions leave the given margins free, on the right and at the bottom.
INLINE int all_within(__m256d x, __m256d y, cedar_image m, int right, int bottom) {
  m.width -= right, m.height -= bottom;
  return within(x, y, 0, m) == 15;
}

#define WITHOUT_FOURTHS _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0)

INLINE void store_four_rgb(uint8_t *dst, __m128i bytes) {
  _mm_storel_epi64((void *)dst, bytes);
  memcpy(dst + 8, &(int32_t){_mm_extract_epi32(bytes, 2)}, 4);
}

INLINE size_t nearest(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                      size_t n, int size) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i), y = _mm256_loadu_pd(ys + i);
    __m256i at = offsets(x, y, m, size);
    if (size == 3 && all_within(x, y, m, 1, 0)) {
      int32_t v[4];
      UNROLLED for (int p = 0; p < 4; p++) memcpy(&v[p], src + at[p], 4);
      store_four_rgb(dst + 3 * i, _mm_shuffle_epi8(_mm_setr_epi32(v[0], v[1], v[2], v[3]), WITHOUT_FOURTHS));
      continue;
    }
    int inside = within(x, y, 0, m);
    UNROLLED for (int p = 0; p < 4; p++) memcpy(dst + (i + p) * size, inside >> p & 1 ? src + at[p] : outside, size);
  }
  return i;
}

AVX2 size_t cedar_sample_nearest(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                                 const double *ys, size_t n) {
  switch (m.pixel_size) {
#define SIZE(size) case size: return nearest(dst, src, m, outside, xs, ys, n, size)
    SIZE(1); SIZE(2); SIZE(3); SIZE(4); SIZE(8); SIZE(12); SIZE(16);
  }
  return 0;
}

// cells is four positions, counted from the first pixel's centre, as whole parts and fractions.
typedef struct {
  int32_t x[4], y[4];
  double fx[4], fy[4];
} cells;

INLINE void find_cells(cells *c, __m256d x, __m256d y) {
  __m256d left = _mm256_floor_pd(x), top = _mm256_floor_pd(y);
  _mm_storeu_si128((void *)c->x, _mm256_cvttpd_epi32(left));
  _mm_storeu_si128((void *)c->y, _mm256_cvttpd_epi32(top));
  _mm256_storeu_pd(c->fx, x - left);
  _mm256_storeu_pd(c->fy, y - top);
}

INLINE void store_levels(uint8_t *dst, __m128i levels, int channels) {
  __m128i words = _mm_packs_epi32(levels, levels);
  memcpy(dst, &(int32_t){_mm_cvtsi128_si32(_mm_packus_epi16(words, words))}, channels);
}

// A byte that is put in the last place of this number is added to it, which is cheaper than a conversion.
#define BIAS 0x1p52

// pillow_row interpolates between the pixels that start at row, with a channel in each element. It reads
// 16 bytes. Its polynomial has whole coefficients, so the order in which they are summed does not matter.
INLINE __m256d pillow_row(const uint8_t *row, __m256d t, int n, int cubic, int whole) {
#define BIASED(at) at, -1, -1, -1, 12, 13, 14, 15
#define PIXEL(i) (__m256d) _mm256_shuffle_epi8(bytes, _mm256_setr_epi8(BIASED(i * n), BIASED(i * n + 1), BIASED(i * n + 2), BIASED(0)))
  __m256i bytes = _mm256_blend_epi32(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)row)), (__m256i)_mm256_set1_pd(BIAS), 0x88);
  __m256d a = PIXEL(0), b = PIXEL(1), c = PIXEL(2), d = PIXEL(3);
  if (whole) return (cubic ? b : a) - BIAS;
  if (!cubic) return a - BIAS + (b - a) * t;
  __m256d cube = d - c - (a - b), square = a - b - cube;
  return b - BIAS + t * (c - a + t * (square + t * cube));
}

INLINE __m256d pillow_rows(const uint8_t *in, size_t stride, __m256d fx, double fy, int n, int cubic, int whole) {
#define ROW(i) pillow_row(in + (i) * stride, fx, n, cubic, whole)
  __m256d a = ROW(0), b = ROW(1);
  if (!cubic) return a + (b - a) * fy;
  __m256d c = ROW(2), d = ROW(3), square = 2 * (a - b) + c - d, cube = b - a - c + d;
  return b + fy * (c - a + fy * (square + fy * cube));
}

INLINE int clamp(int at, int size) { return at < 0 ? 0 : at < size ? at : size - 1; }

// pillow_inside does four RGB pixels that lie away from the edges, or reports that they do not. A shear or
// a shift has whole positions along one axis, where there is nothing to interpolate.
INLINE int pillow_inside(uint8_t *dst, const uint8_t *src, cedar_image m, __m256d x, __m256d y, int cubic) {
  __m256d left = _mm256_floor_pd(x), top = _mm256_floor_pd(y), zero = _mm256_setzero_pd();
  if (!all_within(left - cubic, top - cubic, m, 5, cubic ? 3 : 1)) return 0;
  __m256i at = offsets(left - cubic, top - cubic, m, 3);
  __m256d fx = x - left, fy = y - top;
  __m128i levels[4];
#define EACH_PIXEL(value) UNROLLED for (int p = 0; p < 4; p++) levels[p] = _mm256_cvttpd_epi32(value)
  if (!_mm256_movemask_pd(_mm256_cmp_pd(fy, zero, _CMP_NEQ_OQ)))
    EACH_PIXEL(pillow_row(src + at[p] + cubic * m.stride, _mm256_set1_pd(fx[p]), 3, cubic, 0));
  else if (!_mm256_movemask_pd(_mm256_cmp_pd(fx, zero, _CMP_NEQ_OQ)))
    EACH_PIXEL(pillow_rows(src + at[p], m.stride, zero, fy[p], 3, cubic, 1));
  else
    EACH_PIXEL(pillow_rows(src + at[p], m.stride, _mm256_set1_pd(fx[p]), fy[p], 3, cubic, 0));
  __m128i bytes = _mm_packus_epi16(_mm_packs_epi32(levels[0], levels[1]), _mm_packs_epi32(levels[2], levels[3]));
  store_four_rgb(dst, _mm_shuffle_epi8(bytes, WITHOUT_FOURTHS));
  return 1;
}

INLINE size_t pillow(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                     size_t count, int n, int cubic) {
  const int taps = cubic ? 4 : 2, reach = (16 + n - 1) / n;
  uint8_t patch[4][16] = {0};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i), y = _mm256_loadu_pd(ys + i);
    if (n == 3 && pillow_inside(dst + 3 * i, src, m, x - 0.5, y - 0.5, cubic)) continue;
    int inside = within(x, y, 0, m);
    cells c;
    find_cells(&c, x - 0.5, y - 0.5);
    UNROLLED for (int p = 0; p < 4; p++) {
      uint8_t *out = dst + (i + p) * n;
      if (!(inside >> p & 1)) {
        memcpy(out, outside, n);
        continue;
      }
      int left = c.x[p] - cubic, top = c.y[p] - cubic;
      const uint8_t *in = patch[0];
      size_t stride = sizeof patch[0];
      // Only in the last row may a load not run past the row's end.
      if (left >= 0 && top >= 0 && left + taps <= m.width && top + taps + (left + reach > m.width) <= m.height && reach <= m.width)
        in = src + top * m.stride + (size_t)left * n, stride = m.stride;
      else
        for (int j = 0; j < taps; j++)
          UNROLLED for (int k = 0; k < taps; k++)
            memcpy(patch[j] + k * n, src + clamp(top + j, m.height) * m.stride + (size_t)clamp(left + k, m.width) * n, n);
      __m256d fx = _mm256_set1_pd(c.fx[p]), value;
      if (c.fy[p] == 0)
        value = pillow_row(in + cubic * stride, fx, n, cubic, 0);
      else if (c.fx[p] == 0)
        value = pillow_rows(in, stride, fx, c.fy[p], n, cubic, 1);
      else
        value = pillow_rows(in, stride, fx, c.fy[p], n, cubic, 0);
      store_levels(out, _mm256_cvttpd_epi32(value), n);
    }
  }
  return i;
}

AVX2 size_t cedar_sample_pillow(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                                const double *ys, size_t n, int cubic) {
#define POSITIONS dst, src, m, outside, xs, ys, n
  if (m.pixel_size == 3) return cubic ? pillow(POSITIONS, 3, 1) : pillow(POSITIONS, 3, 0);
  if (m.pixel_size == 1) return cubic ? pillow(POSITIONS, 1, 1) : pillow(POSITIONS, 1, 0);
  return 0;
}

// two_pixels has a pixel in each lane, and reads nothing past the second.
INLINE __m256 two_pixels(const uint8_t *in, int size) {
  if (size == 12) return _mm256_permutevar_ps(load_float_lanes(in, in + 8), _mm256_setr_epi32(0, 1, 2, 3, 1, 2, 3, 3));
  if (size == 4) return _mm256_set_m128(_mm_load_ss((const float *)in + 1), _mm_load_ss((const float *)in));
  if (size == 1) return _mm256_cvtepi32_ps(_mm256_setr_epi32(in[0], 0, 0, 0, in[1], 0, 0, 0));
  int32_t left, right;
  memcpy(&left, in, 4);
  memcpy(&right, in + 2, 4);
  __m256i both = _mm256_blend_epi32(_mm256_set1_epi32(left), _mm256_set1_epi32(right), 0xf0);
  return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(both, _mm256_setr_epi32(-256, -255, -254, -1, -255, -254, -253, -1)));
}

INLINE __m128 fraction_in_24_bits(__m256d at) {
  return _mm_cvtepi32_ps(_mm256_cvttpd_epi32((at - _mm256_floor_pd(at)) * 0x1p24)) * 0x1p-24f;
}

// four_pairs loads two RGB pixels, and two more bytes, from each of four places.
INLINE __m256i four_pairs(const uint8_t *src, __m256i at) {
  int64_t pairs[4];
  UNROLLED for (int p = 0; p < 4; p++) memcpy(&pairs[p], src + at[p], 8);
  return _mm256_setr_epi64x(pairs[0], pairs[1], pairs[2], pairs[3]);
}

INLINE __m256 lerp(__m256 a, __m256 b, __m256 t) { return a + (b - a) * t; }

// tensor_inside does four RGB pixels of uint8 that lie away from the edges, two in each lane.
INLINE void tensor_inside(uint8_t *dst, const uint8_t *src, size_t stride, __m256i at, __m128 fx, __m128 fy) {
  const __m256i twice = _mm256_setr_epi32(0, 1, 0, 1, 2, 3, 2, 3);
  __m256 across = _mm256_permutevar8x32_ps(_mm256_castps128_ps256(fx), twice), down = _mm256_permutevar8x32_ps(_mm256_castps128_ps256(fy), twice);
  __m256i top = four_pairs(src, at), bottom = four_pairs(src + stride, at);
  __m256 sides[3];  // of a channel: both left pixels, and then both right ones
  UNROLLED for (int c = 0; c < 3; c++) {
    __m256i pick = _mm256_add_epi32(_mm256_setr_epi32(0, 8, 3, 11, 0, 8, 3, 11), _mm256_set1_epi32(c - 256));
    sides[c] = lerp(_mm256_cvtepi32_ps(_mm256_shuffle_epi8(top, pick)), _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bottom, pick)), down);
  }
  __m256 red_green = lerp(_mm256_shuffle_ps(sides[0], sides[1], 0x44), _mm256_shuffle_ps(sides[0], sides[1], 0xee), across);
  __m256 blue = lerp(sides[2], _mm256_shuffle_ps(sides[2], sides[2], 0xee), across);
  __m256i words = _mm256_packs_epi32(_mm256_cvtps_epi32(red_green), _mm256_cvtps_epi32(blue));
  __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
  store_four_rgb(dst, _mm_shuffle_epi8(bytes, _mm_setr_epi8(0, 2, 4, 1, 3, 5, 8, 10, 12, 9, 11, 13, 0, 0, 0, 0)));
}

// tensor stops at the first position where the image fades out.
INLINE size_t tensor(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                     size_t n, int size) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i) - 0.5, y = _mm256_loadu_pd(ys + i) - 0.5;
    __m128 fx = fraction_in_24_bits(x), fy = fraction_in_24_bits(y);
    if (size == 3 && all_within(x, y, m, 2, 1)) {
      tensor_inside(dst + 3 * i, src, m.stride, offsets(x, y, m, 3), fx, fy);
      continue;
    }
    int near = within(x, y, -1, m);
    cells c;
    find_cells(&c, x, y);
    UNROLLED for (int p = 0; p < 4; p++) {
      uint8_t *out = dst + (i + p) * size;
      if (!(near >> p & 1)) {
        memcpy(out, outside, size);
        continue;
      }
      if ((uint32_t)c.x[p] >= (uint32_t)m.width - 1 || (uint32_t)c.y[p] >= (uint32_t)m.height - 1) return i + p;
      const uint8_t *in = src + c.y[p] * m.stride + (size_t)c.x[p] * size;
      __m256 top = two_pixels(in, size), pair = top + (two_pixels(in + m.stride, size) - top) * fy[p];
      __m128 left = _mm256_castps256_ps128(pair), value = left + (_mm256_extractf128_ps(pair, 1) - left) * fx[p];
      if (size % 4)
        store_levels(out, _mm_cvtps_epi32(value), size);
      else
        memcpy(out, &value, size);
    }
  }
  return i;
}

AVX2 size_t cedar_sample_tensor(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                                const double *ys, size_t n) {
  switch (m.pixel_size) {
    case 1: return tensor(POSITIONS, 1);
    case 3: return tensor(POSITIONS, 3);
    case 4: return tensor(POSITIONS, 4);
    case 12: return tensor(POSITIONS, 12);
  }
  return 0;
}

INLINE void walk_nearest(uint8_t *restrict dst, const uint8_t *restrict src, size_t stride, cedar_walk w, size_t n, int size) {
  w.x += 1ll << 31, w.y += 1ll << 31;
  UNROLLED for (size_t i = 0; i < n; i++, w.x += w.dx, w.y += w.dy) memcpy(dst + i * size, src + (w.y >> 32) * stride + (w.x >> 32) * size, size);
}

AVX2 int cedar_walk_nearest(uint8_t *dst, const uint8_t *src, cedar_image m, cedar_walk w, size_t n) {
  switch (m.pixel_size) {
#define WALK(size) case size: walk_nearest(dst, src, m.stride, w, n, size); return 1
    WALK(1); WALK(2); WALK(3); WALK(4); WALK(8); WALK(12); WALK(16);
  }
  return 0;
}

// four_loads has eight bytes from each of four places, two in each lane.
INLINE __m256 four_loads(const uint8_t *src, const uint32_t *at) {
#define AT(i) _mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)(src + at[i])))
  return (__m256)_mm256_blend_epi32(_mm256_blend_epi32(AT(0), AT(1), 0x0c), _mm256_blend_epi32(AT(4), AT(5), 0xc0), 0xf0);
}

// byte_of takes one byte of each 32-bit element.
INLINE __m256 byte_of(__m256 v, int i) {
  if (i == 0) return _mm256_cvtepi32_ps((__m256i)v & _mm256_set1_epi32(255));
  if (i == 3) return _mm256_cvtepi32_ps(_mm256_srli_epi32((__m256i)v, 24));
  return _mm256_cvtepi32_ps(_mm256_shuffle_epi8((__m256i)v, _mm256_add_epi32(_mm256_setr_epi32(0, 4, 8, 12, 0, 4, 8, 12), _mm256_set1_epi32(i - 256))));
}

// eight_rgb interpolates eight pixels. It reads the upper pairs from their first byte and the lower ones up to their
// last, so that the two bytes too many of each load lie inside the image.
INLINE void eight_rgb(uint8_t *dst, const uint8_t *src, size_t stride, const uint32_t *at, __m256 fx, __m256 fy) {
  __m256 a = four_loads(src, at), b = four_loads(src, at + 2), c = four_loads(src + stride - 2, at), d = four_loads(src + stride - 2, at + 2);
  __m256 top[2] = {_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd)};
  __m256 bottom[2] = {_mm256_shuffle_ps(c, d, 0x88), _mm256_shuffle_ps(c, d, 0xdd)};
#define DOWN(i) lerp(byte_of(top[(i) / 4], (i) % 4), byte_of(bottom[((i) + 2) / 4], ((i) + 2) % 4), fy)
#define CHANNEL(i) _mm256_cvtps_epi32(lerp(DOWN(i), DOWN(i + 3), fx))
  __m256i blue = CHANNEL(2), planes = _mm256_packus_epi16(_mm256_packs_epi32(CHANNEL(0), CHANNEL(1)), _mm256_packs_epi32(blue, blue));
  __m256i pixels = _mm256_shuffle_epi8(planes, BOTH_LANES(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0));
  _mm_storeu_si128((void *)dst, _mm256_castsi256_si128(pixels));
  store_four_rgb(dst + 12, _mm256_extracti128_si256(pixels, 1));
}

// Positions are found for a block of pixels at a time, so that their loads wait for nothing.
#define BLOCK 128

AVX2 void cedar_walk_rgb(uint8_t *dst, const uint8_t *src, cedar_image m, cedar_walk w, size_t n) {
#define STEPS(at, step, i) _mm256_setr_epi64x(at + (i) * step, at + (i + 1) * step, at + (i + 4) * step, at + (i + 5) * step)
#define HALVES(v, which) (__m256i) _mm256_shuffle_ps((__m256)v[0], (__m256)v[1], which)
#define FRACTIONS(v) _mm256_cvtepi32_ps(_mm256_srli_epi32(HALVES(v, 0x88), 8)) * 0x1p-24f
  __m256i x[2] = {STEPS(w.x, w.dx, 0), STEPS(w.x, w.dx, 2)}, y[2] = {STEPS(w.y, w.dy, 0), STEPS(w.y, w.dy, 2)};
  uint32_t at[BLOCK];
  __m256 fx[BLOCK / 8], fy[BLOCK / 8];
  for (; n > 0; dst += 3 * BLOCK) {
    size_t count = n < BLOCK ? n : BLOCK, i = 0;
    for (; i < count; i += 8) {
      __m256i columns = HALVES(x, 0xdd), rows = _mm256_mullo_epi32(HALVES(y, 0xdd), _mm256_set1_epi32(m.stride));
      store(at + i, _mm256_add_epi32(_mm256_add_epi32(rows, columns), _mm256_add_epi32(columns, columns)));
      fx[i / 8] = FRACTIONS(x), fy[i / 8] = FRACTIONS(y);
      UNROLLED for (int h = 0; h < 2; h++) x[h] += 8 * w.dx, y[h] += 8 * w.dy;
    }
    for (i = 0; i + 8 <= count; i += 8) eight_rgb(dst + 3 * i, src, m.stride, at + i, fx[i / 8], fy[i / 8]);
    if (i < count) {
      uint8_t last[24];
      for (size_t j = count; j < i + 8; j++) at[j] = at[i];
      eight_rgb(last, src, m.stride, at + i, fx[i / 8], fy[i / 8]);
      memcpy(dst + 3 * i, last, 3 * (count - i));
    }
    n -= count;
  }
}
