// Resizing of uint8 pixels.
#include "avx2.h"

enum { PILLOW_BITS = 22, LOW_BITS = 8 };

// pair repeats two neighbouring 16-bit weights.
INLINE __m256i pair(const int16_t *w) {
  int32_t both;
  memcpy(&both, w, 4);
  return _mm256_set1_epi32(both);
}

INLINE __m256i pair_per_lane(const int16_t *w, int taps) { return _mm256_blend_epi32(pair(w), pair(w + 4 * taps), 0xf0); }

INLINE __m256i add_products(__m256i sum, __m256i values, __m256i w) { return _mm256_add_epi32(sum, _mm256_madd_epi16(values, w)); }

INLINE __m256i join(__m256i high, __m256i low) { return _mm256_add_epi32(_mm256_slli_epi32(high, LOW_BITS), low); }

// to_bytes rounds, clips and packs four vectors of sums, lane by lane.
INLINE __m256i to_bytes(const __m256i sum[4], __m256i shift) {
  return _mm256_packus_epi16(_mm256_packs_epi32(_mm256_srav_epi32(sum[0], shift), _mm256_srav_epi32(sum[1], shift)),
                             _mm256_packs_epi32(_mm256_srav_epi32(sum[2], shift), _mm256_srav_epi32(sum[3], shift)));
}

// horizontal_u8 makes eight columns at a time. A lane holds one pixel's channels, and takes two taps
// a multiplication. If `held` taps are known to be enough, their weights stay in registers for all rows.
INLINE void horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                          int n, const int32_t *start, const int16_t *high, const int16_t *low, int taps, int shift, int held) {
#define TAPS(a) BOTH_LANES(a, -1, a + n, -1, a + 1, -1, a + n + 1, -1, a + 2, -1, a + n + 2, -1, a + 3, -1, a + n + 3, -1)
  const __m256i two_taps[2] = {TAPS(0), TAPS(2 * n)}, half = _mm256_set1_epi32(1 << (shift - 1));
  const __m256i to_rgb = BOTH_LANES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1), shifts = _mm256_set1_epi32(shift);
  for (size_t x = 0; x < (size_t)width; x += 8) {
    size_t at[8];
    __m256i first[4][2];
    UNROLLED for (int p = 0; p < 8; p++) at[p] = (size_t)start[x + p] * n;
    UNROLLED for (int p = 0; p < 8; p++) first[p / 2][p % 2] = pair_per_lane(low + (x + p / 2) * taps + p % 2 * 2, taps);
    const uint8_t *in = src;
    uint8_t *out = dst + x * n;
    for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
      __m256i sum[4] = {half, half, half, half}, upper[4] = {0};
      __builtin_prefetch(in + at[0] + rows * src_stride, 0, 2);  // the caller's next strip, which may be in no cache
      for (int t = 0; t < taps; t += 4)
        UNROLLED for (int p = 0; p < 4; p++) {
          __m256i v = load_lanes(in + at[p] + t * n, in + at[p + 4] + t * n);
          UNROLLED for (int i = 0; i < 2; i++) {
            if (held == 2 && i == 1) break;
            size_t w = (x + p) * taps + t + 2 * i;
            __m256i values = _mm256_shuffle_epi8(v, two_taps[i]);
            sum[p] = add_products(sum[p], values, held ? first[p][i] : pair_per_lane(low + w, taps));
            if (high) upper[p] = add_products(upper[p], values, pair_per_lane(high + w, taps));
          }
        }
      UNROLLED for (int p = 0; p < 4; p++) sum[p] = high ? join(upper[p], sum[p]) : sum[p];
      __m256i pixels = to_bytes(sum, shifts);
      store_lanes(out, out + 4 * n, n == 3 ? _mm256_shuffle_epi8(pixels, to_rgb) : pixels);
    }
  }
}

enum { MOST_PAIRS = 12 };

// columns is the weights of eight columns, laid out for each pair of taps as horizontal_u8 multiplies by them.
typedef struct {
  __m256i low[MOST_PAIRS][4], high[MOST_PAIRS][4];
  size_t at[8];
} columns;

INLINE void columns_rgb8(uint8_t *out, size_t dst_stride, const uint8_t *in, size_t src_stride, int rows, const columns *c,
                         int shift, int exact, int pairs) {
  const int n = 3;
  const __m256i two_taps[2] = {TAPS(0), TAPS(6)}, half = _mm256_set1_epi32(1 << (shift - 1));
  const __m256i to_rgb = BOTH_LANES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1), shifts = _mm256_set1_epi32(shift);
  for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
    __m256i sum[4];
    __builtin_prefetch(in + c->at[0] + rows * src_stride, 0, 2);
    UNROLLED for (int p = 0; p < 4; p++) {
      __m256i lower = half, upper = _mm256_setzero_si256();
      UNROLLED for (int t = 0; t < pairs; t += 2) {
        __m256i v = load_lanes(in + c->at[p] + 6 * t, in + c->at[p + 4] + 6 * t);
        UNROLLED for (int i = 0; i < 2; i++) {
          if (t + i == pairs) break;
          __m256i values = _mm256_shuffle_epi8(v, two_taps[i]);
          lower = add_products(lower, values, c->low[t + i][p]);
          if (exact) upper = add_products(upper, values, c->high[t + i][p]);
        }
      }
      sum[p] = exact ? join(upper, lower) : lower;
    }
    store_lanes(out, out + 12, _mm256_shuffle_epi8(to_bytes(sum, shifts), to_rgb));
  }
}

// horizontal_rgb8 is horizontal_u8 for weights that do not fit the registers. It lays them out once for
// all rows, and leaves out the last taps where they have no weight.
INLINE void horizontal_rgb8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                            const int32_t *start, const int16_t *high, const int16_t *low, int taps, int used, int shift, int exact) {
  columns c;
  for (size_t x = 0; x < (size_t)width; x += 8) {
    int pairs = 1;
    UNROLLED for (int p = 0; p < 8; p++) c.at[p] = (size_t)start[x + p] * 3;
    for (int t = 0; 2 * t < used; t++) {
      __m256i any = _mm256_setzero_si256();
      UNROLLED for (int p = 0; p < 4; p++) {
        any |= c.low[t][p] = pair_per_lane(low + (x + p) * taps + 2 * t, taps);
        if (exact) any |= c.high[t][p] = pair_per_lane(high + (x + p) * taps + 2 * t, taps);
      }
      if (!_mm256_testz_si256(any, any)) pairs = t + 1;
    }
#define WITH_PAIRS(count) columns_rgb8(dst + 3 * x, dst_stride, src, src_stride, rows, &c, shift, exact, count)
    switch (pairs) {
      case 1: WITH_PAIRS(1); break;
      case 2: WITH_PAIRS(2); break;
      case 3: WITH_PAIRS(3); break;
      case 4: WITH_PAIRS(4); break;
      case 5: WITH_PAIRS(5); break;
      default: WITH_PAIRS(pairs);
    }
  }
}

// four_of_four loads four bytes from each of four places.
INLINE __m128i four_of_four(const uint8_t *in, const int32_t *start) {
  int32_t v[4];
  UNROLLED for (int p = 0; p < 4; p++) memcpy(&v[p], in + start[p], 4);
  return _mm_setr_epi32(v[0], v[1], v[2], v[3]);
}

INLINE __m256i four_weights_of_four(const int16_t *w, int taps) {
  int64_t v[4];
  UNROLLED for (int p = 0; p < 4; p++) memcpy(&v[p], w + p * taps, 8);
  return _mm256_setr_epi64x(v[0], v[1], v[2], v[3]);
}

INLINE void horizontal_gray8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                             const int32_t *start, const int16_t *high, const int16_t *low, int taps, int shift) {
  for (size_t x = 0; x < (size_t)width; x += 8)
    for (int y = 0; y < rows; y++) {
      __m256i sum[2] = {0};
      for (int t = 0; t < taps; t += 4)
        UNROLLED for (int h = 0; h < 2; h++) {
          size_t p = x + 4 * h;
          __m256i values = _mm256_cvtepu8_epi16(four_of_four(src + y * src_stride + t, start + p));
          sum[h] = add_products(sum[h], values, four_weights_of_four(low + p * taps + t, taps));
          if (high) sum[h] = join(_mm256_madd_epi16(values, four_weights_of_four(high + p * taps + t, taps)), sum[h]);
        }
      __m256i all = _mm256_permute4x64_epi64(_mm256_hadd_epi32(sum[0], sum[1]), 0xd8);
      all = _mm256_srav_epi32(_mm256_add_epi32(all, _mm256_set1_epi32(1 << (shift - 1))), _mm256_set1_epi32(shift));
      _mm_storel_epi64((void *)(dst + y * dst_stride + x), low_bytes(all));
    }
}

AVX2 void cedar_horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                              int channels, const int32_t *start, const int16_t *high, const int16_t *low, int taps, int used,
                              int shift) {
#define ROWS dst, dst_stride, src, src_stride, rows, width
  int short_filter = !high && used <= 4;
  if (channels == 1 && short_filter)
    horizontal_gray8(ROWS, start, NULL, low, 4, shift);
  else if (channels == 1)
    horizontal_gray8(ROWS, start, high, low, taps, shift);
  else if (channels == 4)
    horizontal_u8(ROWS, 4, start, high, low, taps, shift, 0);
  else if (short_filter && used <= 2)
    horizontal_u8(ROWS, 3, start, NULL, low, 4, shift, 2);
  else if (short_filter)
    horizontal_u8(ROWS, 3, start, NULL, low, 4, shift, 4);
  else if (high && used <= 2 * MOST_PAIRS)
    horizontal_rgb8(ROWS, start, high, low, taps, used, shift, 1);
  else if (used <= 2 * MOST_PAIRS)
    horizontal_rgb8(ROWS, start, NULL, low, taps, used, shift, 0);
  else if (!high)
    horizontal_u8(ROWS, 3, start, NULL, low, taps, shift, 0);
  else
    horizontal_u8(ROWS, 3, start, high, low, taps, shift, 0);
}

// vertical_row_u8 takes two rows a multiplication. An odd last row is paired with itself, at the
// zero weight that pads the table. The last vector overlaps the one before, so none passes the row's end.
INLINE void vertical_row_u8(uint8_t *restrict out, const uint8_t *in, size_t stride, size_t size, const int16_t *restrict high,
                            const int16_t *restrict low, int count) {
  const __m256i half = _mm256_set1_epi32(1 << (PILLOW_BITS - 1)), zero = _mm256_setzero_si256();
  for (size_t next = 0; next < size; next += 32) {
    size_t i = next < size - 32 ? next : size - 32;
    __m256i sum[4] = {half, half, half, half}, upper[4] = {0};
    _Pragma("GCC unroll 2") for (int t = 0; t < count; t += 2) {
      __m256i a = load(in + t * stride + i), b = t + 1 < count ? load(in + (t + 1) * stride + i) : a;
      __m256i both[2] = {_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)};
      UNROLLED for (int q = 0; q < 4; q++) {
        __m256i values = q % 2 ? _mm256_unpackhi_epi8(both[q / 2], zero) : _mm256_unpacklo_epi8(both[q / 2], zero);
        sum[q] = add_products(sum[q], values, pair(low + t));
        upper[q] = add_products(upper[q], values, pair(high + t));
      }
    }
    UNROLLED for (int q = 0; q < 4; q++) sum[q] = join(upper[q], sum[q]);
    store(out + i, to_bytes(sum, _mm256_set1_epi32(PILLOW_BITS)));
  }
}

AVX2 void cedar_vertical_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                            const int32_t *start, const int32_t *count, const int16_t *high, const int16_t *low, int taps) {
  for (int y = 0; y < rows; y++, dst += dst_stride, high += taps, low += taps) {
    const uint8_t *in = src + start[y] * src_stride;
    switch (count[y]) {
      case 2: vertical_row_u8(dst, in, src_stride, size, high, low, 2); break;
      case 3: vertical_row_u8(dst, in, src_stride, size, high, low, 3); break;
      case 4: vertical_row_u8(dst, in, src_stride, size, high, low, 4); break;
      default: vertical_row_u8(dst, in, src_stride, size, high, low, count[y]);
    }
  }
}
