#include "vector.h"

#include <immintrin.h>

// The target has no fused multiply-add, so the compiler cannot contract a product and a sum.
#define AVX2 __attribute__((target("avx2,no-fma")))
#define INLINE static inline __attribute__((always_inline)) AVX2
#define UNROLL _Pragma("GCC unroll 32")
#define LOAD _mm256_loadu_ps
#define STORE _mm256_storeu_ps
#define ALL _mm256_set1_ps

INLINE void add_term(__m256 *sum, const float *src, size_t src_stride, const cedar_term *t, const int vectors) {
  const float *in = src + t->column * src_stride;
  __asm__("" : "+r"(in)); // Left to see through this, GCC works out each vector's address afresh.
  __m256 weight = ALL(t->weight);
  UNROLL for (int v = 0; v < vectors; v++) sum[v] += weight * LOAD(in + 8 * v);
}

// Does two rows that have the same columns, which share their loads and fill a narrow strip's idle adders.
INLINE void sparse_pair(float *dst, float *twin_dst, const float *src, size_t src_stride, const cedar_term *t,
                        const cedar_term *end, const cedar_term *twin, const int vectors) {
  __m256 a[4], b[4];
  UNROLL for (int v = 0; v < vectors; v++) a[v] = b[v] = _mm256_setzero_ps();
  for (; t < end; t++, twin++) {
    const float *in = src + t->column * src_stride;
    __asm__("" : "+r"(in));
    __m256 first = ALL(t->weight), second = ALL(twin->weight);
    UNROLL for (int v = 0; v < vectors; v++) {
      __m256 x = LOAD(in + 8 * v);
      __asm__("" : "+x"(x)); // Or GCC loads it twice.
      a[v] += first * x;
      b[v] += second * x;
    }
  }
  UNROLL for (int v = 0; v < vectors; v++) {
    STORE(dst + 8 * v, a[v]);
    STORE(twin_dst + 8 * v, b[v]);
  }
}

// Does 8 * vectors elements of every row. Each vector has a sum of its own, which hides the adder's latency.
INLINE void sparse_strip(float *dst, size_t dst_stride, const float *src, size_t src_stride, const cedar_term *terms,
                         const int32_t *ends, const int32_t *twins, size_t rows, const int vectors) {
  const cedar_term *t = terms;
  for (size_t row = 0; row < rows; row++, dst += dst_stride) {
    const cedar_term *end = terms + ends[row];
    if (twins[row] > 0) {
      UNROLL for (int v = 0; v < vectors; v += 4)
        sparse_pair(dst + 8 * v, dst + twins[row] * dst_stride + 8 * v, src + 8 * v, src_stride, t, end,
                    terms + ends[row + twins[row] - 1], vectors < 4 ? vectors : 4);
    }
    if (twins[row]) {
      t = end;
      continue;
    }
    __m256 sum[8];
    UNROLL for (int v = 0; v < vectors; v++) sum[v] = _mm256_setzero_ps();
    for (; t < end; t++) add_term(sum, src, src_stride, t, vectors);
    UNROLL for (int v = 0; v < vectors; v++) STORE(dst + 8 * v, sum[v]);
  }
}

INLINE __m256 lanes_below(int n) {
  return _mm256_castsi256_ps(_mm256_cmpgt_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

AVX2 void cedar_sparse(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t n,
                       const cedar_term *terms, const int32_t *ends, const int32_t *twins, size_t rows) {
  size_t i = 0;
  for (; i + 64 <= n; i += 64) sparse_strip(dst + i, dst_stride, src + i, src_stride, terms, ends, twins, rows, 8);
  for (; i + 32 <= n; i += 32) sparse_strip(dst + i, dst_stride, src + i, src_stride, terms, ends, twins, rows, 4);
  for (; i + 24 <= n; i += 24) sparse_strip(dst + i, dst_stride, src + i, src_stride, terms, ends, twins, rows, 3);
  for (; i + 16 <= n; i += 16) sparse_strip(dst + i, dst_stride, src + i, src_stride, terms, ends, twins, rows, 2);
  for (; i < n; i += 8) {
    __m256i mask = _mm256_castps_si256(lanes_below(n - i));
    const cedar_term *t = terms;
    for (size_t row = 0; row < rows; row++) {
      __m256 sum = _mm256_setzero_ps();
      for (; t < terms + ends[row]; t++) sum += ALL(t->weight) * _mm256_maskload_ps(src + t->column * src_stride + i, mask);
      _mm256_maskstore_ps(dst + row * dst_stride + i, mask, sum);
    }
  }
}

AVX2 void cedar_subbands(float *out, float *granules, const cedar_term *terms, const int32_t *ends, const int32_t *twins,
                         const float *butterflies, int borders, int first, int end) {
  enum { WIDTH = 32, ROWS = 18, SIZE = ROWS * WIDTH };
  for (int j = 0; j < borders; j += 8) {
    __m256 inside = lanes_below(borders - j);
    UNROLL for (int i = 0; i < 8; i++) {
      float *below = granules + (ROWS - 1 - i) * WIDTH + j, *above = granules + i * WIDTH + 1 + j;
      __m256 a = LOAD(below), b = LOAD(above), cos = ALL(butterflies[2 * i]), sin = ALL(butterflies[2 * i + 1]);
      STORE(below, _mm256_blendv_ps(a, a * cos - b * sin, inside));
      STORE(above, _mm256_blendv_ps(b, b * cos + a * sin, inside));
    }
  }
  cedar_sparse(granules + SIZE + first, WIDTH, granules + first, WIDTH, end - first, terms, ends, twins, 3 * ROWS);
  __m256 odd = _mm256_setr_ps(0, -0.0f, 0, -0.0f, 0, -0.0f, 0, -0.0f);
  for (int j = 0; j < WIDTH; j += 8) {
    __m256 inside = lanes_below(end - j);
    UNROLL for (int slot = 0; slot < ROWS; slot++) {
      __m256 x = LOAD(granules + 2 * SIZE + slot * WIDTH + j);
      STORE(out + slot * WIDTH + j, _mm256_and_ps(slot % 2 ? _mm256_xor_ps(x, odd) : x, inside));
    }
  }
}

INLINE void transpose_block(float *dst, size_t dst_stride, const float *src, size_t src_stride) {
  UNROLL for (int half = 0; half < 2; half++, src += 4, dst += 4 * dst_stride) {
    __m256 r[4];
    UNROLL for (int i = 0; i < 4; i++) r[i] = _mm256_loadu2_m128(src + (i + 4) * src_stride, src + i * src_stride);
    __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    STORE(dst, _mm256_shuffle_ps(a, b, 0x44));
    STORE(dst + dst_stride, _mm256_shuffle_ps(a, b, 0xee));
    STORE(dst + 2 * dst_stride, _mm256_shuffle_ps(c, d, 0x44));
    STORE(dst + 3 * dst_stride, _mm256_shuffle_ps(c, d, 0xee));
  }
}

// Moves the last block of 8 back so that it ends at n. It then repeats some of the work of the one before.
INLINE size_t within(size_t i, size_t n) { return i + 8 <= n ? i : n - 8; }

AVX2 void cedar_transpose(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t rows, size_t columns) {
  for (size_t j = 0; j < columns; j += 8) {
    for (size_t i = 0; i < rows; i += 8) {
      size_t row = within(i, rows), column = within(j, columns);
      transpose_block(dst + column * dst_stride + row, dst_stride, src + row * src_stride + column, src_stride);
    }
  }
}

INLINE void cosine1(__m256 *x, const float *secants) {}

#define COSINE(n, half)                                                                            \
  INLINE void cosine##n(__m256 *x, const float *secants) {                                         \
    __m256 even[half], odd[half];                                                                  \
    UNROLL for (int k = 0; k < half; k++) even[k] = x[k] + x[n - 1 - k];                           \
    UNROLL for (int k = 0; k < half; k++) odd[k] = (x[k] - x[n - 1 - k]) * ALL(secants[half + k]); \
    cosine##half(even, secants), cosine##half(odd, secants);                                       \
    UNROLL for (int k = 0; k < half; k++) x[2 * k] = even[k], x[2 * k + 1] = odd[k];               \
    UNROLL for (int k = 1; k < half; k++) x[2 * k - 1] += odd[k];                                  \
  }
COSINE(2, 1) COSINE(4, 2) COSINE(8, 4) COSINE(16, 8) COSINE(32, 16)

AVX2 void cedar_cosine32(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t n, const float *secants) {
  for (size_t i = 0; i < n; i += 8) {
    __m256 x[32];
    UNROLL for (int row = 0; row < 32; row++) x[row] = LOAD(src + row * src_stride + i);
    cosine32(x, secants);
    UNROLL for (int row = 0; row < 32; row++) STORE(dst + row * dst_stride + i, x[row]);
  }
}

AVX2 void cedar_power(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t rows, size_t n) {
  for (size_t row = 0; row < rows; row++, dst += dst_stride, src += 2 * src_stride) {
    for (size_t i = 0; i < n; i += 8) {
      size_t at = within(i, n);
      __m256 re = LOAD(src + at), im = LOAD(src + src_stride + at);
      STORE(dst + at, re * re + im * im);
    }
  }
}

// Picks from 16 consecutive values, which is much faster than a gather.
INLINE __m256 pick_magnitudes(const float *src, __m256i at) {
  __m256 low = _mm256_permutevar8x32_ps(LOAD(src), at), high = _mm256_permutevar8x32_ps(LOAD(src + 8), at);
  return _mm256_andnot_ps(ALL(-0.0f), _mm256_blendv_ps(low, high, _mm256_castsi256_ps(_mm256_slli_epi32(at, 28))));
}

AVX2 size_t cedar_interpolate(float *dst, const float *src, size_t size, const int32_t *at, const float *share, size_t n) {
  size_t i = 0;
  for (; i + 8 <= n && (size_t)at[i] + 17 <= size && at[i + 7] - at[i] < 16; i += 8) {
    __m256i offsets = _mm256_sub_epi32(_mm256_loadu_si256((const __m256i *)(at + i)), _mm256_set1_epi32(at[i]));
    __m256 s = LOAD(share + i);
    STORE(dst + i, s * pick_magnitudes(src + at[i] + 1, offsets) + (ALL(1) - s) * pick_magnitudes(src + at[i], offsets));
  }
  return i;
}

AVX2 float cedar_log10(float *x, size_t n, float low) {
  __m256 peak = ALL(-__builtin_inff());
  for (size_t i = 0; i < n; i += 8) {
    __m256i bits = _mm256_castps_si256(_mm256_max_ps(LOAD(x + i), ALL(low)));
    __m256i e = _mm256_srai_epi32(_mm256_sub_epi32(bits, _mm256_set1_epi32(0x3f3504f3)), 23);
    __m256 m = _mm256_castsi256_ps(_mm256_sub_epi32(bits, _mm256_slli_epi32(e, 23)));
    __m256 s = (m - ALL(1)) / (m + ALL(1)), z = s * s;
    __m256 sum = z * ALL(0.12408414f) + ALL(0.17371779f);
    sum = z * sum + ALL(0.28952965f);
    sum = z * sum + ALL(0.86858896f);
    __m256 result = s * sum + _mm256_cvtepi32_ps(e) * ALL(0.30103f);
    STORE(x + i, result);
    peak = _mm256_max_ps(result, peak);
  }
  float greatest = peak[0];
  for (int i = 1; i < 8; i++) greatest = peak[i] > greatest ? peak[i] : greatest;
  return greatest;
}

AVX2 void cedar_rescale(float *x, size_t n, float low, float shift, float scale) {
  for (size_t i = 0; i < n; i += 8) STORE(x + i, (_mm256_max_ps(LOAD(x + i), ALL(low)) + ALL(shift)) * ALL(scale));
}
