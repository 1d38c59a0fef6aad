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

INLINE size_t nearest(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                      size_t n, int size) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i), y = _mm256_loadu_pd(ys + i);
    int inside = within(x, y, 0, m);
    __m256i rows = _mm256_mul_epu32(_mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(y)), _mm256_set1_epi64x(m.stride));
    __m256i at = rows + _mm256_mul_epu32(_mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(x)), _mm256_set1_epi64x(size));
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

// A shear or a shift has whole positions along one axis, where there is nothing to interpolate.
INLINE size_t pillow(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                     size_t count, int n, int cubic) {
  const int taps = cubic ? 4 : 2, reach = (16 + n - 1) / n;
  uint8_t patch[4][16] = {0};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i), y = _mm256_loadu_pd(ys + i);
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

INLINE __m128 in_24_bits(const double *fractions) {
  return _mm_cvtepi32_ps(_mm256_cvttpd_epi32(_mm256_loadu_pd(fractions) * 0x1p24)) * 0x1p-24f;
}

// tensor stops at the first position where the image fades out.
INLINE size_t tensor(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs, const double *ys,
                     size_t n, int size) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    __m256d x = _mm256_loadu_pd(xs + i) - 0.5, y = _mm256_loadu_pd(ys + i) - 0.5;
    int near = within(x, y, -1, m);
    cells c;
    find_cells(&c, x, y);
    __m128 fx = in_24_bits(c.fx), fy = in_24_bits(c.fy);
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
