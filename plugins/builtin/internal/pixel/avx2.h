#include <immintrin.h>
#include <string.h>

#include "vector.h"

// FMA is left out of the target, so that no compiler can fuse a product with a sum.
#define AVX2 __attribute__((target("avx2")))
#define INLINE static inline __attribute__((always_inline, target("avx2")))
#define UNROLLED _Pragma("GCC unroll 8")
#define BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

INLINE __m256i load(const void *p) { return _mm256_loadu_si256(p); }
INLINE void store(void *p, __m256i v) { _mm256_storeu_si256(p, v); }
INLINE __m256 load_floats(const void *p) { return _mm256_loadu_ps(p); }
INLINE void store_floats(void *p, __m256 v) { _mm256_storeu_ps(p, v); }

INLINE __m256i load_lanes(const void *low, const void *high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(low)), _mm_loadu_si128(high), 1);
}

INLINE __m256 load_float_lanes(const void *low, const void *high) { return _mm256_castsi256_ps(load_lanes(low, high)); }

// store_lanes writes the low lane first, so that the high one may overlap it.
INLINE void store_lanes(void *low, void *high, __m256i v) {
  _mm_storeu_si128(low, _mm256_castsi256_si128(v));
  _mm_storeu_si128(high, _mm256_extracti128_si256(v, 1));
}

// low_bytes clips eight 32-bit elements to bytes.
INLINE __m128i low_bytes(__m256i v) {
  __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
  return _mm_packus_epi16(words, words);
}
