//go:build cgo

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
