// The AVX2 twin of the loop in hashWords.
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#define AVX2 __attribute__((target("avx2")))

typedef uint64_t words __attribute__((vector_size(32), aligned(1)));

// halves multiplies the lower 32 bits of each word by those of y.
AVX2 static inline words halves(words x, uint64_t y) { return (words)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x(y)); }

AVX2 static inline words times(words x, uint64_t y) {
  words upper = (words)_mm256_shuffle_epi32((__m256i)x, 0xf5);
  return halves(x, y) + ((halves(upper, y) + halves(x, y >> 32)) << 32);
}

AVX2 static inline words rotate(words x, int bits) { return x << bits | x >> (64 - bits); }

// reduce subtracts y from the lower halves that are at least y.
AVX2 static inline __m256i reduce(__m256i x, uint64_t y) { return _mm256_min_epu32(x, _mm256_sub_epi32(x, _mm256_set1_epi64x(y))); }

// cedar_hash_words needs a multiple of 4 words, and a divisor from 2 to 2^30.
AVX2 void cedar_hash_words(int64_t *dst, const uint64_t *src, size_t n, uint64_t divisor) {
  const uint64_t prime1 = 0x9E3779B185EBCA87, prime2 = 0xC2B2AE3D27D4EB4F, prime3 = 0x165667B19E3779F9;
  const uint64_t prime4 = 0x85EBCA77C2B2AE63, prime5 = 0x27D4EB2F165667C5;
  const uint64_t inverse = (1ULL << 32) / divisor, weight = (1ULL << 32) % divisor, scaled = (weight << 32) / divisor;
  // One word's steps are a long chain. Short loops over a tile let the CPU overlap those of many words.
  const size_t tile = 256;
  for (size_t first = 0; first < n; first += tile) {
    const words *from = (const words *)(src + first);
    words *to = (words *)(dst + first);
    size_t count = (n - first < tile ? n - first : tile) / 4;
    for (size_t i = 0; i < count; i++) {
      __builtin_prefetch(from + i + tile / 4);
      to[i] = (prime5 + 8) ^ times(rotate(times(from[i], prime2), 31), prime1);
    }
    for (size_t i = 0; i < count; i++) {
      words h = times(rotate(to[i], 27), prime1) + prime4;
      to[i] = times(h ^ h >> 33, prime2);
    }
    for (size_t i = 0; i < count; i++) {
      words h = times(to[i] ^ to[i] >> 29, prime3), upper = h >> 32;
      h ^= upper;
      // The hash is congruent to upper*weight + lower. Each term's quotient is right, or one too small.
      words quotient = (halves(upper, scaled) >> 32) + (halves(h, inverse) >> 32);
      words rest = (halves(upper, weight) + h - halves(quotient, divisor)) & 0xffffffff;
      to[i] = (words)reduce(reduce((__m256i)rest, 2 * divisor), divisor);
    }
  }
}
