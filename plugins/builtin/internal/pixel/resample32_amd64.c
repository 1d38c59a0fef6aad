// Resizing of float32 pixels.
#include "avx2.h"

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
