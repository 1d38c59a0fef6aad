//go:build cgo

#include "vector.h"

INLINE __m256i to_bytes(const float *p) { return _mm256_cvtps_epi32(clamp(load(p), all(0), all(255))); }

AVX2 long aug_widen(float *dst, const uint8_t *src, long n) {
    long i = 0;
    for (; i + 8 <= n; i += 8)
        store(dst + i, _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(src + i)))));
    return i;
}

AVX2 long aug_narrow(uint8_t *dst, const float *src, long n) {
    long i = 0;
    for (; i + 16 <= n; i += 16) {
        __m256i words = _mm256_packs_epi32(to_bytes(src + i), to_bytes(src + i + 8));
        __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
        _mm_storeu_si128((__m128i *)(dst + i), _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
    }
    return i;
}

// The low half of pixels holds bytes 0 to 15 of eight pixels, and the high half bytes 8 to 23.
INLINE vec channel(__m256i pixels, int c) {
    __m256i first = _mm256_setr_epi32(0, 3, 6, 9, 4, 7, 10, 13);
    __m256i picks = _mm256_add_epi32(first, _mm256_set1_epi32(c - 256)); // An index byte of 0xff gives zero.
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(pixels, picks));
}

AVX2 long aug_split_bytes(float *r, float *g, float *b, const uint8_t *src, long n) {
    long i = 0;
    for (; i + 8 <= n; i += 8, src += 24) {
        __m256i pixels = _mm256_loadu2_m128i((const __m128i *)(src + 8), (const __m128i *)src);
        store(r + i, channel(pixels, 0));
        store(g + i, channel(pixels, 1));
        store(b + i, channel(pixels, 2));
    }
    return i;
}

AVX2 long aug_join_bytes(uint8_t *dst, const float *r, const float *g, const float *b, long n) {
    const __m256i squeeze = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0));
    long i = 0;
    for (; i + 8 <= n; i += 8, dst += 24) {
        __m256i words = to_bytes(r + i) | _mm256_slli_epi32(to_bytes(g + i), 8) | _mm256_slli_epi32(to_bytes(b + i), 16);
        __m256i packed = _mm256_shuffle_epi8(words, squeeze);
        __m128i low = _mm256_castsi256_si128(packed), high = _mm256_extracti128_si256(packed, 1);
        _mm_storeu_si128((__m128i *)dst, _mm_blend_epi32(low, _mm_slli_si128(high, 12), 8));
        _mm_storel_epi64((__m128i *)(dst + 16), _mm_srli_si128(high, 4));
    }
    return i;
}

// Each half of a vector transposes four pixels, so that no shuffle crosses halves.
AVX2 long aug_split(float *r, float *g, float *b, const float *src, long n) {
    long i = 0;
    for (; i + 8 <= n; i += 8, src += 24) {
        vec rgbr = _mm256_loadu2_m128(src + 12, src);
        vec gbrg = _mm256_loadu2_m128(src + 16, src + 4);
        vec brgb = _mm256_loadu2_m128(src + 20, src + 8);
        vec late_rg = _mm256_shuffle_ps(gbrg, brgb, _MM_SHUFFLE(2, 1, 3, 2));
        vec early_gb = _mm256_shuffle_ps(rgbr, gbrg, _MM_SHUFFLE(1, 0, 2, 1));
        store(r + i, _mm256_shuffle_ps(rgbr, late_rg, _MM_SHUFFLE(2, 0, 3, 0)));
        store(g + i, _mm256_shuffle_ps(early_gb, late_rg, _MM_SHUFFLE(3, 1, 2, 0)));
        store(b + i, _mm256_shuffle_ps(early_gb, brgb, _MM_SHUFFLE(3, 0, 3, 1)));
    }
    return i;
}

AVX2 long aug_join(float *dst, const float *r, const float *g, const float *b, long n) {
    long i = 0;
    for (; i + 8 <= n; i += 8, dst += 24) {
        vec red = load(r + i), green = load(g + i), blue = load(b + i);
        vec even_rg = _mm256_shuffle_ps(red, green, _MM_SHUFFLE(2, 0, 2, 0));
        vec odd_gb = _mm256_shuffle_ps(green, blue, _MM_SHUFFLE(3, 1, 3, 1));
        vec even_b_odd_r = _mm256_shuffle_ps(blue, red, _MM_SHUFFLE(3, 1, 2, 0));
        vec rgbr = _mm256_shuffle_ps(even_rg, even_b_odd_r, _MM_SHUFFLE(2, 0, 2, 0));
        vec gbrg = _mm256_shuffle_ps(odd_gb, even_rg, _MM_SHUFFLE(3, 1, 2, 0));
        vec brgb = _mm256_shuffle_ps(even_b_odd_r, odd_gb, _MM_SHUFFLE(3, 1, 3, 1));
        store(dst, _mm256_permute2f128_ps(rgbr, gbrg, 0x20));
        store(dst + 8, _mm256_blend_ps(brgb, rgbr, 0xf0));
        store(dst + 16, _mm256_permute2f128_ps(gbrg, brgb, 0x31));
    }
    return i;
}
