// Shorthands for the AVX2 routines. Arithmetic on vec is written with C's operators.
#include <immintrin.h>

#include "avx2.h"

#ifdef __clang__
#pragma clang fp contract(off)
#endif

#define AVX2 __attribute__((target("avx2")))
#define INLINE static inline __attribute__((always_inline)) AVX2

typedef __m256 vec;

INLINE vec load(const float *p) { return _mm256_loadu_ps(p); }
INLINE void store(float *p, vec v) { _mm256_storeu_ps(p, v); }
INLINE vec all(float x) { return _mm256_set1_ps(x); }
INLINE vec larger(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm256_min_ps(a, b); }
INLINE vec clamp(vec x, vec low, vec high) { return smaller(larger(x, low), high); }
INLINE vec magnitude(vec x) { return _mm256_andnot_ps(all(-0.0f), x); }
INLINE vec floor_if(bool whole, vec x) { return whole ? _mm256_floor_ps(x) : x; }
INLINE vec fit(vec x, aug_levels l) { return floor_if(l.whole, clamp(x, all(0), all(l.top))); }

// A macro, because the comparison must be a constant.
#define choose(a, comparison, b, yes, no) _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, comparison))
