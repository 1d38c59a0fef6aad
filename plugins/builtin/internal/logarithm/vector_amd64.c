// The AVX2 twins of the package's Go loops. Each stops before the first vector that is not full or has a
// number of -1 or less, and returns how many numbers it did.
#include <immintrin.h>
#include <stddef.h>

// The target has no fused multiply-add, so the compiler cannot contract a product and a sum.
#define AVX2 __attribute__((target("avx2,no-fma")))

#define COMBINE(Vector, Element, terms)                                                      \
  Vector f = m - 1, lost = (x - (u - 1)) / u, s = f / (m + 1), z = s * s, rest = {0};        \
  _Pragma("GCC unroll 16") for (int t = 0; t < terms; t++) rest = z * (rest + (Element)series[t]); \
  Vector result = e * high + (f - (s * (f - rest) - (e * low + lost)));

AVX2 size_t cedar_log1p32(float *dst, const float *src, size_t n, float high, float low, const double *restrict series) {
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    __m256 x = _mm256_loadu_ps(src + i), u = 1 + x;
    if (_mm256_movemask_ps((__m256)(x <= -1))) break;
    __m256i bits = (__m256i)u;
    __m256i exponent = _mm256_srai_epi32(_mm256_sub_epi32(bits, _mm256_set1_epi32(0x3f3504f3)), 23);
    __m256 m = (__m256)_mm256_sub_epi32(bits, _mm256_slli_epi32(exponent, 23)), e = _mm256_cvtepi32_ps(exponent);
    COMBINE(__m256, float, 4)
    _mm256_storeu_ps(dst + i, _mm256_blendv_ps(x, result, (__m256)(x <= __FLT_MAX__)));
  }
  return i;
}

AVX2 size_t cedar_log1p64(double *dst, const double *src, size_t n, double high, double low, const double *restrict series) {
  const __m256i upper_halves = _mm256_setr_epi32(1, 3, 5, 7, 0, 0, 0, 0);
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    __m256d x = _mm256_loadu_pd(src + i), u = 1 + x;
    if (_mm256_movemask_pd((__m256d)(x <= -1))) break;
    // AVX2 shifts and converts only signed numbers of 32 bits, so the exponents come from the upper halves.
    __m256i bits = (__m256i)u, offset = bits - 0x3fe6a09e00000000;
    __m256i exponent = _mm256_permutevar8x32_epi32(_mm256_srai_epi32(offset, 20), upper_halves);
    __m256d m = (__m256d)(bits - (offset & -(1LL << 52))), e = _mm256_cvtepi32_pd(_mm256_castsi256_si128(exponent));
    COMBINE(__m256d, double, 10)
    _mm256_storeu_pd(dst + i, _mm256_blendv_pd(x, result, (__m256d)(x <= __DBL_MAX__)));
  }
  return i;
}
