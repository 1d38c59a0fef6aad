//go:build cgo

#include "vector.h"

AVX2 long aug_blend(float *dst, const float *base, const float *x, long n, float factor) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        vec from = load(base + i);
        store(dst + i, fit(from + (load(x + i) - from) * factor, (aug_levels){255, true}));
    }
    return i;
}

AVX2 long aug_pillow_luma(float *dst, const float *r, const float *g, const float *b, long n) {
    long i = 0;
    for (; i + 8 <= n; i += 8)
        store(dst + i, _mm256_floor_ps((load(r + i) * 19595 + load(g + i) * 38470 + load(b + i) * 7471 + 32768) * 0x1p-16f));
    return i;
}

// Pillow mixes floats and doubles, so the hue is shifted four pixels at a time.
typedef __m256d wide;

INLINE wide widen(__m128 x) { return _mm256_cvtps_pd(x); }
INLINE wide as_float(wide x) { return widen(_mm256_cvtpd_ps(x)); }
INLINE wide if_equal(wide a, wide b, wide yes, wide no) { return _mm256_blendv_pd(no, yes, _mm256_cmp_pd(a, b, _CMP_EQ_OQ)); }

// of_sector picks the level of a channel that is highest in sectors 0 and 5, and lowest in 2 and 3.
INLINE __m128 of_sector(__m128i sector, __m128 high, __m128 middle, __m128 low) {
    __m128i bit = _mm_sllv_epi32(_mm_set1_epi32(1), sector), zero = _mm_setzero_si128();
    __m128 not_high = (__m128)_mm_cmpeq_epi32(bit & _mm_set1_epi32(0x861), zero);
    __m128 not_low = (__m128)_mm_cmpeq_epi32(bit & _mm_set1_epi32(0x30c), zero);
    return _mm_blendv_ps(high, _mm_blendv_ps(low, middle, not_low), not_high);
}

AVX2 long aug_shift_hue(float *r, float *g, float *b, long n, int shift) {
    const __m128 one = _mm_set1_ps(1);
    long i = 0;
    for (; i + 4 <= n; i += 4) {
        __m128 red = _mm_loadu_ps(r + i), green = _mm_loadu_ps(g + i), blue = _mm_loadu_ps(b + i);
        __m128 high = _mm_max_ps(_mm_max_ps(red, green), blue), spread = high - _mm_min_ps(_mm_min_ps(red, green), blue);
        // A grey pixel gets no saturation, and so keeps its level whatever its hue.
        __m128 divisor = _mm_max_ps(spread, one);
        wide rc = widen((high - red) / divisor), gc = widen((high - green) / divisor), bc = widen((high - blue) / divisor);
        wide top = widen(high), sixths = if_equal(top, widen(red), bc - gc, if_equal(top, widen(green), 2 + rc - bc, 4 + gc - rc));
        wide turns = as_float(sixths) / 6 + 1;
        __m128i hue = _mm256_cvttpd_epi32(as_float(turns - _mm256_floor_pd(turns)) * 255);
        hue = _mm_add_epi32(hue, _mm_set1_epi32(shift)) & _mm_set1_epi32(255);
        __m128 s = _mm_cvtepi32_ps(_mm256_cvttpd_epi32(widen(spread / _mm_max_ps(high, one)) * 255)) / 255;

        sixths = _mm256_cvtepi32_pd(hue) * 6 / 255;
        __m128i sector = _mm256_cvttpd_epi32(sixths);
        __m128 past = _mm256_cvtpd_ps(sixths - _mm256_floor_pd(sixths));
        wide odd = (wide)_mm256_slli_epi64(_mm256_cvtepi32_epi64(sector), 63);
        wide by = _mm256_blendv_pd(widen(s) * (1 - widen(past)), widen(s * past), odd);
        __m128 low = _mm256_cvtpd_ps(_mm256_floor_pd(top * (1 - widen(s)) + 0.5));
        __m128 middle = _mm256_cvtpd_ps(_mm256_floor_pd(top * (1 - by) + 0.5));
        _mm_storeu_ps(r + i, of_sector(sector, high, middle, low));
        _mm_storeu_ps(g + i, of_sector(_mm_add_epi32(sector, _mm_set1_epi32(4)), high, middle, low));
        _mm_storeu_ps(b + i, of_sector(_mm_add_epi32(sector, _mm_set1_epi32(2)), high, middle, low));
    }
    return i;
}

INLINE __m256i eight_levels(const uint8_t *p) { return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p)); }

AVX2 long aug_box(uint8_t *dst, const uint8_t *src, long n, const int64_t *starts, long count, uint32_t inner, uint32_t outer) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        __m256i sum = _mm256_setzero_si256();
        for (long t = 1; t < count - 1; t++) sum = _mm256_add_epi32(sum, eight_levels(src + starts[t] + i));
        __m256i ends = _mm256_add_epi32(eight_levels(src + starts[0] + i), eight_levels(src + starts[count - 1] + i));
        sum = _mm256_add_epi32(_mm256_mullo_epi32(sum, _mm256_set1_epi32(inner)), _mm256_mullo_epi32(ends, _mm256_set1_epi32(outer)));
        sum = _mm256_srli_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << 23)), 24);
        __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1));
        _mm_storel_epi64((__m128i *)(dst + i), _mm_packus_epi16(words, words));
    }
    return i;
}
