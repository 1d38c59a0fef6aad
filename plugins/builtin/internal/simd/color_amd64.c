//go:build cgo

#include "vector.h"

AVX2 long aug_scale(float *x, long n, float gain, float offset, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) store(x + i, fit(load(x + i) * gain + offset, l));
    return i;
}

AVX2 long aug_stretch(float *x, long n, float low, float width, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) store(x + i, fit((load(x + i) - low) / width, l));
    return i;
}

AVX2 long aug_solarize(float *x, long n, float threshold, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        vec v = load(x + i);
        store(x + i, choose(v, _CMP_GE_OQ, all(threshold), l.top - v, v));
    }
    return i;
}

INLINE vec luma(vec r, vec g, vec b, aug_levels l) { return floor_if(l.whole, r * 0.2989f + g * 0.587f + b * 0.114f); }

AVX2 long aug_luma(float *dst, const float *r, const float *g, const float *b, long n, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) store(dst + i, luma(load(r + i), load(g + i), load(b + i), l));
    return i;
}

AVX2 long aug_saturate(float *r, float *g, float *b, long n, float gain, float rest, aug_levels l) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        vec red = load(r + i), green = load(g + i), blue = load(b + i);
        vec grey = luma(red, green, blue, l) * rest;
        store(r + i, fit(red * gain + grey, l));
        store(g + i, fit(green * gain + grey, l));
        store(b + i, fit(blue * gain + grey, l));
    }
    return i;
}

AVX2 long aug_turn_hue(float *r, float *g, float *b, long n, float sixths) {
    long i = 0;
    for (; i + 8 <= n; i += 8) {
        vec red = load(r + i), green = load(g + i), blue = load(b + i);
        vec high = larger(larger(red, green), blue), low = smaller(smaller(red, green), blue);
        vec one = high - low, two = one + one, four = two + two, six = four + two;
        vec hue = choose(high, _CMP_EQ_OQ, green, blue - red + two, red - green + four);
        hue = choose(high, _CMP_EQ_OQ, red, green - blue, hue) + sixths * one;
        hue = choose(hue, _CMP_LT_OQ, all(0), hue + six, choose(hue, _CMP_GT_OQ, six, hue - six, hue));
        vec peak = high + one;
        store(r + i, clamp(magnitude(hue - (two + one)) + (low - one), low, high));
        store(g + i, clamp(peak - magnitude(hue - two), low, high));
        store(b + i, clamp(peak - magnitude(hue - four), low, high));
    }
    return i;
}

AVX2 long aug_mix(float *dst, const float *a, const float *b, long n, float weight_a, float weight_b) {
    long i = 0;
    for (; i + 8 <= n; i += 8) store(dst + i, load(a + i) * weight_a + load(b + i) * weight_b);
    return i;
}

AVX2 long aug_sum(float *restrict partial, const float *restrict x, long n) {
    long i = 0;
    for (; i + 32 <= n; i += 32)
        for (int k = 0; k < 32; k += 8) store(partial + k, load(partial + k) + load(x + i + k));
    return i;
}

AVX2 long aug_extremes(float *restrict lows, float *restrict highs, const float *restrict x, long n) {
    long i = 0;
    for (; i + 32 <= n; i += 32)
        for (int k = 0; k < 32; k += 8) {
            store(lows + k, smaller(load(x + i + k), load(lows + k)));
            store(highs + k, larger(load(x + i + k), load(highs + k)));
        }
    return i;
}
