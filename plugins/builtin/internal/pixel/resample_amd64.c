#include "avx2.h"

// pair repeats two neighbouring 16-bit weights.
INLINE __m256i pair(const int16_t *w) {
  int32_t both;
  memcpy(&both, w, 4);
  return _mm256_set1_epi32(both);
}

INLINE __m256i pair_per_lane(const int16_t *low, const int16_t *high) { return _mm256_blend_epi32(pair(low), pair(high), 0xf0); }

// to_bytes rounds, clips and packs four vectors of sums, lane by lane.
INLINE __m256i to_bytes(const __m256i sum[4], __m256i shift) {
  return _mm256_packus_epi16(_mm256_packs_epi32(_mm256_srav_epi32(sum[0], shift), _mm256_srav_epi32(sum[1], shift)),
                             _mm256_packs_epi32(_mm256_srav_epi32(sum[2], shift), _mm256_srav_epi32(sum[3], shift)));
}

// horizontal_u8 makes eight columns at a time. A lane holds one pixel's channels, and takes two taps
// a multiplication. If `used` taps are known to be enough, the weights stay in registers for all rows.
INLINE void horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                          int n, const int32_t *start, const int16_t *weights, int taps, int shift, int used) {
#define TAPS(a) BOTH_LANES(a, -1, a + n, -1, a + 1, -1, a + n + 1, -1, a + 2, -1, a + n + 2, -1, a + 3, -1, a + n + 3, -1)
  const __m256i first_two = TAPS(0), last_two = TAPS(2 * n), half = _mm256_set1_epi32(1 << (shift - 1));
  const __m256i to_rgb = BOTH_LANES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1), shifts = _mm256_set1_epi32(shift);
  for (int x = 0; x < width; x += 8, start += 8, weights += 8 * taps) {
    size_t at[8];
    __m256i held[4][2];
    UNROLLED for (int p = 0; p < 8; p++) at[p] = (size_t)start[p] * n;
    UNROLLED for (int p = 0; p < 8; p++)
      held[p / 2][p % 2] = pair_per_lane(weights + p / 2 * taps + p % 2 * 2, weights + (p / 2 + 4) * taps + p % 2 * 2);
    const uint8_t *in = src;
    uint8_t *out = dst + (size_t)x * n;
    for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
      __m256i sum[4];
      __builtin_prefetch(in + at[0] + rows * src_stride, 0, 2);  // the caller's next strip, which may be in no cache
      UNROLLED for (int p = 0; p < 4; p++) {
        __m256i v = load_lanes(in + at[p], in + at[p + 4]);
        sum[p] = _mm256_add_epi32(half, _mm256_madd_epi16(_mm256_shuffle_epi8(v, first_two), held[p][0]));
        if (used != 2) sum[p] = _mm256_add_epi32(sum[p], _mm256_madd_epi16(_mm256_shuffle_epi8(v, last_two), held[p][1]));
      }
      for (int t = 4; !used && t < taps; t += 4)
        UNROLLED for (int p = 0; p < 4; p++) {
          const int16_t *low = weights + p * taps + t, *high = low + 4 * taps;
          __m256i v = load_lanes(in + at[p] + t * n, in + at[p + 4] + t * n);
          sum[p] = _mm256_add_epi32(sum[p], _mm256_madd_epi16(_mm256_shuffle_epi8(v, first_two), pair_per_lane(low, high)));
          sum[p] = _mm256_add_epi32(sum[p], _mm256_madd_epi16(_mm256_shuffle_epi8(v, last_two), pair_per_lane(low + 2, high + 2)));
        }
      __m256i pixels = to_bytes(sum, shifts);
      store_lanes(out, out + 4 * n, n == 3 ? _mm256_shuffle_epi8(pixels, to_rgb) : pixels);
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
                             const int32_t *start, const int16_t *weights, int taps, int shift) {
  for (int x = 0; x < width; x += 8, start += 8, weights += 8 * taps) {
    __m256i first[2] = {four_weights_of_four(weights, taps), four_weights_of_four(weights + 4 * taps, taps)};
    for (int y = 0; y < rows; y++) {
      const uint8_t *in = src + y * src_stride;
      __m256i sum[2];
      UNROLLED for (int h = 0; h < 2; h++) {
        sum[h] = _mm256_madd_epi16(_mm256_cvtepu8_epi16(four_of_four(in, start + 4 * h)), first[h]);
        for (int t = 4; t < taps; t += 4)
          sum[h] = _mm256_add_epi32(sum[h], _mm256_madd_epi16(_mm256_cvtepu8_epi16(four_of_four(in + t, start + 4 * h)),
                                                              four_weights_of_four(weights + 4 * h * taps + t, taps)));
      }
      __m256i all = _mm256_permute4x64_epi64(_mm256_hadd_epi32(sum[0], sum[1]), 0xd8);
      all = _mm256_srav_epi32(_mm256_add_epi32(all, _mm256_set1_epi32(1 << (shift - 1))), _mm256_set1_epi32(shift));
      __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
      _mm_storel_epi64((void *)(dst + y * dst_stride + x), _mm_packus_epi16(words, words));
    }
  }
}

AVX2 void cedar_horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                              int channels, const int32_t *start, const int16_t *weights, int taps, int used, int shift) {
  if (channels == 1)
    horizontal_gray8(dst, dst_stride, src, src_stride, rows, width, start, weights, taps, shift);
  else if (channels == 4)
    horizontal_u8(dst, dst_stride, src, src_stride, rows, width, 4, start, weights, taps, shift, 0);
  else if (used <= 2)
    horizontal_u8(dst, dst_stride, src, src_stride, rows, width, 3, start, weights, 4, shift, 2);
  else if (used <= 4)
    horizontal_u8(dst, dst_stride, src, src_stride, rows, width, 3, start, weights, 4, shift, 4);
  else
    horizontal_u8(dst, dst_stride, src, src_stride, rows, width, 3, start, weights, taps, shift, 0);
}

// add_tap leaves out a value that has no weight: it may be an infinity, or lie past the row's end.
INLINE __m256 add_tap(__m256 sum, __m256 values, __m256 weight) {
  __m256 counts = _mm256_cmp_ps(weight, _mm256_setzero_ps(), _CMP_NEQ_OQ);
  return _mm256_add_ps(sum, _mm256_mul_ps(_mm256_and_ps(values, counts), weight));
}

// horizontal_f32 makes two columns at a time, a pixel in each lane.
INLINE void horizontal_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                           size_t size, const int32_t *start, const float *weights, int taps, int used) {
  for (int x = 0; x < width; x += 2, start += 2, weights += 2 * taps) {
    __m256 held[4];
    UNROLLED for (int t = 0; t < 4; t++) held[t] = _mm256_setr_m128(_mm_set1_ps(weights[t]), _mm_set1_ps(weights[taps + t]));
    const uint8_t *low = src + start[0] * size, *high = src + start[1] * size;
    uint8_t *out = dst + x * size;
    for (int y = 0; y < rows; y++, low += src_stride, high += src_stride, out += dst_stride) {
      __m256 sum = _mm256_setzero_ps();
      UNROLLED for (int t = 0; t < 4; t++)
        if (t < used) sum = add_tap(sum, load_float_lanes(low + t * size, high + t * size), held[t]);
      for (int t = 4; t < used; t++)
        sum = add_tap(sum, load_float_lanes(low + t * size, high + t * size),
                      _mm256_blend_ps(_mm256_set1_ps(weights[t]), _mm256_set1_ps(weights[taps + t]), 0xf0));
      store_lanes(out, out + size, _mm256_castps_si256(sum));
    }
  }
}

// by_tap loads four floats from each of eight places, and returns the firsts, the seconds and so on.
INLINE void by_tap(__m256 out[4], const float *base, const size_t at[8]) {
  __m256 v[4];
  UNROLLED for (int p = 0; p < 4; p++) v[p] = load_float_lanes(base + at[p], base + at[p + 4]);
  __m256 a = _mm256_unpacklo_ps(v[0], v[1]), b = _mm256_unpacklo_ps(v[2], v[3]);
  __m256 c = _mm256_unpackhi_ps(v[0], v[1]), d = _mm256_unpackhi_ps(v[2], v[3]);
  out[0] = _mm256_shuffle_ps(a, b, 0x44), out[1] = _mm256_shuffle_ps(a, b, 0xee);
  out[2] = _mm256_shuffle_ps(c, d, 0x44), out[3] = _mm256_shuffle_ps(c, d, 0xee);
}

// horizontal_gray32 takes four taps a pass over the rows, and keeps the sums in dst between passes.
INLINE void horizontal_gray32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                              const int32_t *start, const float *weights, int taps) {
  for (int x = 0; x < width; x += 8, start += 8, weights += 8 * taps) {
    size_t at[8], weights_at[8];
    UNROLLED for (int p = 0; p < 8; p++) at[p] = start[p], weights_at[p] = p * taps;
    for (int t = 0; t < taps; t += 4) {
      __m256 held[4], values[4];
      by_tap(held, weights + t, weights_at);
      for (int y = 0; y < rows; y++) {
        float *out = (float *)(dst + y * dst_stride) + x;
        __m256 sum = t ? load_floats(out) : _mm256_setzero_ps();
        by_tap(values, (const float *)(src + y * src_stride) + t, at);
        UNROLLED for (int i = 0; i < 4; i++) sum = add_tap(sum, values[i], held[i]);
        store_floats(out, sum);
      }
    }
  }
}

AVX2 void cedar_horizontal_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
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

// vertical_row_u8 takes two rows a multiplication. An odd last row is paired with itself, at the
// zero weight that pads the table. The last vector overlaps the one before, so none passes the row's end.
INLINE void vertical_row_u8(uint8_t *out, const uint8_t *in, size_t stride, size_t size, const int16_t *restrict weights,
                            int count, int shift) {
  const __m256i half = _mm256_set1_epi32(1 << (shift - 1)), zero = _mm256_setzero_si256(), shifts = _mm256_set1_epi32(shift);
  for (size_t next = 0; next < size; next += 32) {
    size_t i = next < size - 32 ? next : size - 32;
    __m256i sum[4] = {half, half, half, half};
    _Pragma("GCC unroll 2") for (int t = 0; t < count; t += 2) {
      __m256i a = load(in + t * stride + i), b = t + 1 < count ? load(in + (t + 1) * stride + i) : a, w = pair(weights + t);
      __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
      sum[0] = _mm256_add_epi32(sum[0], _mm256_madd_epi16(_mm256_unpacklo_epi8(low, zero), w));
      sum[1] = _mm256_add_epi32(sum[1], _mm256_madd_epi16(_mm256_unpackhi_epi8(low, zero), w));
      sum[2] = _mm256_add_epi32(sum[2], _mm256_madd_epi16(_mm256_unpacklo_epi8(high, zero), w));
      sum[3] = _mm256_add_epi32(sum[3], _mm256_madd_epi16(_mm256_unpackhi_epi8(high, zero), w));
    }
    store(out + i, to_bytes(sum, shifts));
  }
}

AVX2 void cedar_vertical_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                            const int32_t *start, const int32_t *count, const int16_t *weights, int taps, int shift) {
  for (int y = 0; y < rows; y++, dst += dst_stride, weights += taps) {
    const uint8_t *in = src + start[y] * src_stride;
    switch (count[y]) {
      case 2: vertical_row_u8(dst, in, src_stride, size, weights, 2, shift); break;
      case 3: vertical_row_u8(dst, in, src_stride, size, weights, 3, shift); break;
      case 4: vertical_row_u8(dst, in, src_stride, size, weights, 4, shift); break;
      default: vertical_row_u8(dst, in, src_stride, size, weights, count[y], shift);
    }
  }
}

AVX2 void cedar_vertical_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                             const int32_t *start, const int32_t *count, const float *weights, int taps) {
  for (int y = 0; y < rows; y++, dst += dst_stride, weights += taps)
    for (size_t next = 0; next < size; next += 128) {
      size_t i = next < size - 128 ? next : size - 128;
      const uint8_t *in = src + start[y] * src_stride + i;
      __m256 sum[4] = {0};
      for (int t = 0; t < count[y]; t++, in += src_stride) {
        if (weights[t] == 0) continue;
        UNROLLED for (int v = 0; v < 4; v++)
          sum[v] = _mm256_add_ps(sum[v], _mm256_mul_ps(load_floats(in + 32 * v), _mm256_set1_ps(weights[t])));
      }
      UNROLLED for (int v = 0; v < 4; v++) store_floats(dst + i + 32 * v, sum[v]);
    }
}
