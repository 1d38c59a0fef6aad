//go:build cgo

#include <string.h>

#include "vector.h"

// width is a constant, so that the sums stay in registers. Several of them hide the latency of the additions.
INLINE void convolve_at(float *dst, const float *src, const aug_tap *taps, long count, int width) {
    vec sums[8];
    for (int k = 0; k < width; k++) sums[k] = load(src + taps->a + 8 * k) * taps->weight;
    for (const aug_tap *t = taps + 1; t < taps + count; t++) {
        const float *a = src + t->a, *b = src + t->b;
        for (int k = 0; k < width; k++) sums[k] += (load(a + 8 * k) + load(b + 8 * k)) * t->weight;
    }
    for (int k = 0; k < width; k++) store(dst + 8 * k, sums[k]);
}

// The last block overlaps the one before it, and computes some outputs again.
INLINE void convolve(float *dst, const float *src, long n, const aug_tap *taps, long count, int width) {
    long last = n - 8 * width;
    for (long i = 0; i < last; i += 8 * width) convolve_at(dst + i, src + i, taps, count, width);
    convolve_at(dst + last, src + last, taps, count, width);
}

AVX2 void aug_convolve(float *dst, const float *src, long n, const aug_tap *taps, long count) {
    if (n >= 64)
        convolve(dst, src, n, taps, count, 8);
    else
        convolve(dst, src, n, taps, count, 1);
}

AVX2 long aug_soften(float *box, const float *x, long n, float amount, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        vec v = load(x + i), smooth = (load(box + i) + v * 4.0f) * (float)(1.0 / 13);
        if (l.whole) smooth = _mm256_round_ps(smooth, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        store(box + i, fit(v + (smooth - v) * amount, l));
    }
    return i;
}

// Two neighbouring RGB pixels, one in each half of a vector. Neither function reads past their six values.
INLINE vec pair_of_floats(const float *p) {
    return _mm256_permutevar_ps(_mm256_loadu2_m128(p + 2, p), _mm256_setr_epi32(0, 1, 2, 3, 1, 2, 3, 3));
}

INLINE vec pair_of_bytes(const uint8_t *p) {
    int32_t left, right;
    memcpy(&left, p, 4);
    memcpy(&right, p + 2, 4);
    __m256i both = _mm256_blend_epi32(_mm256_set1_epi32(left), _mm256_set1_epi32(right), 0xf0);
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(both, _mm256_setr_epi32(-256, -255, -254, -1, -255, -254, -253, -1)));
}

// Each pixel is stored as four floats, so the last one is left to the caller.
INLINE long bilinear(float *dst, const void *src, bool bytes, long n, long pitch, aug_line l) {
    __m256i fixed_x = _mm256_set1_epi32((int32_t)l.x), dx = _mm256_set1_epi32((int32_t)l.dx);
    __m256i fixed_y = _mm256_set1_epi32((int32_t)l.y), dy = _mm256_set1_epi32((int32_t)l.dy);
    long i = 0;
    for (; i + 1 < n; i++, l.x += l.dx, l.y += l.dy) {
        long at = (l.y >> 32) * pitch + (l.x >> 32) * 3;
        vec top = bytes ? pair_of_bytes((const uint8_t *)src + at) : pair_of_floats((const float *)src + at);
        at += pitch;
        vec bottom = bytes ? pair_of_bytes((const uint8_t *)src + at) : pair_of_floats((const float *)src + at);
        vec fx = _mm256_cvtepi32_ps(_mm256_srli_epi32(fixed_x, 8)) * 0x1p-24f;
        vec fy = _mm256_cvtepi32_ps(_mm256_srli_epi32(fixed_y, 8)) * 0x1p-24f;
        vec pair = top + (bottom - top) * fy;
        __m128 left = _mm256_castps256_ps128(pair), right = _mm256_extractf128_ps(pair, 1);
        _mm_storeu_ps(dst + 3 * i, left + (right - left) * _mm256_castps256_ps128(fx));
        fixed_x = _mm256_add_epi32(fixed_x, dx);
        fixed_y = _mm256_add_epi32(fixed_y, dy);
    }
    return i;
}

AVX2 long aug_bilinear_bytes(float *dst, const uint8_t *src, long n, long pitch, aug_line l) {
    return bilinear(dst, src, true, n, pitch, l);
}

AVX2 long aug_bilinear(float *dst, const float *src, long n, long pitch, aug_line l) {
    return bilinear(dst, src, false, n, pitch, l);
}
