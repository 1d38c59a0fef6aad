#include "avx2.h"

// samples loads those of 16 pixels from x on, and brings them to 14 bits. Halved samples each serve two pixels.
INLINE __m256i samples(const uint8_t *row, size_t x, int deep, int halved, __m128i spare_bits) {
  if (!deep) {
    __m128i bytes = halved ? _mm_loadl_epi64((const void *)(row + x / 2)) : _mm_loadu_si128((const void *)(row + x));
    return _mm256_slli_epi16(_mm256_cvtepu8_epi16(halved ? _mm_unpacklo_epi8(bytes, bytes) : bytes), 6);
  }
  __m256i words;
  if (halved) {
    words = _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(row + x)));
    words |= _mm256_slli_epi32(words, 16);
  } else {
    words = load(row + 2 * x);
  }
  return _mm256_srli_epi16(_mm256_sll_epi16(words, spare_bits), 2);
}

// store_rgb clips and interleaves three channels of 16 words.
INLINE void store_rgb(uint8_t *dst, const __m256i *c) {
  __m256i rg = _mm256_packus_epi16(c[0], c[1]), b = _mm256_packus_epi16(c[2], c[2]);
  __m256i head = _mm256_shuffle_epi8(rg, BOTH_LANES(0, 8, -1, 1, 9, -1, 2, 10, -1, 3, 11, -1, 4, 12, -1, 5)) |
                 _mm256_shuffle_epi8(b, BOTH_LANES(-1, -1, 0, -1, -1, 1, -1, -1, 2, -1, -1, 3, -1, -1, 4, -1));
  __m256i tail = _mm256_shuffle_epi8(rg, BOTH_LANES(13, -1, 6, 14, -1, 7, 15, -1, -1, -1, -1, -1, -1, -1, -1, -1)) |
                 _mm256_shuffle_epi8(b, BOTH_LANES(-1, 5, -1, -1, 6, -1, -1, 7, -1, -1, -1, -1, -1, -1, -1, -1));
  store_lanes(dst, dst + 24, head);
  _mm_storel_epi64((void *)(dst + 16), _mm256_castsi256_si128(tail));
  _mm_storel_epi64((void *)(dst + 40), _mm256_extracti128_si256(tail, 1));
}

INLINE void convert(uint8_t *dst, const uint8_t *luma, const uint8_t *const *chroma, const cedar_planes *p,
                    const int32_t *between, int deep, int halved) {
  const __m128i spare_bits = _mm_cvtsi32_si128(16 - p->depth);
  const size_t width = p->width;
  __m256i color[3][4];
  for (int i = 0; i < 12; i++) color[i / 4][i % 4] = _mm256_set1_epi16(p->color[i]);
  for (int y = 0; y < p->rows; y++, between += 3, dst += p->dst_stride, luma += p->strides[0]) {
    const uint8_t *first[2], *second[2];
    UNROLLED for (int i = 0; i < 2; i++) {
      first[i] = chroma[i] + between[0] * p->strides[i + 1];
      second[i] = chroma[i] + between[1] * p->strides[i + 1];
    }
    const int weight = between[2];
    for (size_t next = 0; next < width; next += 16) {
      size_t x = next + 16 <= width ? next : width - 16;  // The last block overlaps the one before.
      __m256i in[3] = {samples(luma, x, deep, 0, spare_bits)}, out[3];
      UNROLLED for (int i = 0; i < 2; i++) {
        in[i + 1] = samples(first[i], x, deep, halved, spare_bits);
        if (weight == 0) continue;
        __m256i rise = _mm256_sub_epi16(samples(second[i], x, deep, halved, spare_bits), in[i + 1]);
        in[i + 1] = _mm256_add_epi16(in[i + 1], _mm256_mulhrs_epi16(rise, _mm256_set1_epi16(weight)));
      }
      UNROLLED for (int c = 0; c < 3; c++) {
        __m256i sum = color[c][3];
        UNROLLED for (int i = 0; i < 3; i++) sum = _mm256_add_epi16(sum, _mm256_mulhrs_epi16(in[i], color[c][i]));
        out[c] = _mm256_srai_epi16(sum, 4);
      }
      store_rgb(dst + 3 * x, out);
    }
  }
}

AVX2 void cedar_planes_to_rgb(uint8_t *dst, const uint8_t *luma, const uint8_t *u, const uint8_t *v, cedar_planes p,
                              const int32_t *between) {
  const uint8_t *chroma[2] = {u, v};
  if (p.depth == 8 && p.halved) convert(dst, luma, chroma, &p, between, 0, 1);
  else if (p.depth == 8) convert(dst, luma, chroma, &p, between, 0, 0);
  else if (p.halved) convert(dst, luma, chroma, &p, between, 1, 1);
  else convert(dst, luma, chroma, &p, between, 1, 0);
}
