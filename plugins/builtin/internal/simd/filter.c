//go:build cgo && (amd64 || arm64)

#include "shorthands.h"

// width is a constant, so that the sums stay in registers. Several of them hide the latency of the additions.
INLINE void convolve_at(float *dst, const float *src, const aug_tap *taps, long count, int width) {
    floats sums[8];
    for (int k = 0; k < width; k++) sums[k] = load_floats(src + taps->a + ELEMENTS * k) * taps->weight;
    for (const aug_tap *t = taps + 1; t < taps + count; t++) {
        const float *a = src + t->a, *b = src + t->b;
        for (int k = 0; k < width; k++) sums[k] += (load_floats(a + ELEMENTS * k) + load_floats(b + ELEMENTS * k)) * t->weight;
    }
    for (int k = 0; k < width; k++) store_floats(dst + ELEMENTS * k, sums[k]);
}

// The last block overlaps the one before it, and computes some outputs again.
INLINE void convolve(float *dst, const float *src, long n, const aug_tap *taps, long count, int width) {
    long last = n - ELEMENTS * width;
    for (long i = 0; i < last; i += ELEMENTS * width) convolve_at(dst + i, src + i, taps, count, width);
    convolve_at(dst + last, src + last, taps, count, width);
}

TARGET void aug_convolve(float *dst, const float *src, long n, const aug_tap *taps, long count) {
    if (n >= 8 * ELEMENTS)
        convolve(dst, src, n, taps, count, 8);
    else
        convolve(dst, src, n, taps, count, 1);
}

TARGET long aug_soften(float *box, const float *x, long n, float amount, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        floats v = load_floats(x + i), smooth = (load_floats(box + i) + v * 4.0f) * (float)(1.0 / 13);
        if (l.whole) smooth = round_floats(smooth);
        store_floats(box + i, fit(v + (smooth - v) * amount, l));
    }
    return i;
}
