//go:build cgo && (amd64 || arm64)

#include "shorthands.h"

TARGET long aug_scale(float *x, long n, float gain, float offset, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_floats(x + i, fit(load_floats(x + i) * gain + offset, l));
    return i;
}

TARGET long aug_stretch(float *x, long n, float low, float width, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_floats(x + i, fit((load_floats(x + i) - low) / width, l));
    return i;
}

TARGET long aug_solarize(float *x, long n, float threshold, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        floats v = load_floats(x + i);
        store_floats(x + i, CHOOSE(v >= all(threshold), l.top - v, v));
    }
    return i;
}

INLINE floats luma(floats r, floats g, floats b, aug_levels l) { return floor_if(l.whole, r * 0.2989f + g * 0.587f + b * 0.114f); }

TARGET long aug_luma(float *dst, const float *r, const float *g, const float *b, long n, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_floats(dst + i, luma(load_floats(r + i), load_floats(g + i), load_floats(b + i), l));
    return i;
}

TARGET long aug_saturate(float *r, float *g, float *b, long n, float gain, float rest, aug_levels l) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        floats red = load_floats(r + i), green = load_floats(g + i), blue = load_floats(b + i);
        floats grey = luma(red, green, blue, l) * rest;
        store_floats(r + i, fit(red * gain + grey, l));
        store_floats(g + i, fit(green * gain + grey, l));
        store_floats(b + i, fit(blue * gain + grey, l));
    }
    return i;
}

TARGET long aug_turn_hue(float *r, float *g, float *b, long n, float sixths) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        floats red = load_floats(r + i), green = load_floats(g + i), blue = load_floats(b + i);
        floats high = larger(larger(red, green), blue), low = smaller(smaller(red, green), blue);
        floats one = high - low, two = one + one, four = two + two, six = four + two;
        floats hue = CHOOSE(high == green, blue - red + two, red - green + four);
        hue = CHOOSE(high == red, green - blue, hue) + sixths * one;
        hue = CHOOSE(hue < all(0), hue + six, CHOOSE(hue > six, hue - six, hue));
        floats peak = high + one;
        store_floats(r + i, clamp(magnitude(hue - (two + one)) + (low - one), low, high));
        store_floats(g + i, clamp(peak - magnitude(hue - two), low, high));
        store_floats(b + i, clamp(peak - magnitude(hue - four), low, high));
    }
    return i;
}

TARGET long aug_mix(float *dst, const float *a, const float *b, long n, float weight_a, float weight_b) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_floats(dst + i, load_floats(a + i) * weight_a + load_floats(b + i) * weight_b);
    return i;
}

TARGET long aug_sum(float *restrict partial, const float *restrict x, long n) {
    long i = 0;
    for (; i + 32 <= n; i += 32)
        for (int k = 0; k < 32; k += ELEMENTS) store_floats(partial + k, load_floats(partial + k) + load_floats(x + i + k));
    return i;
}

TARGET long aug_extremes(float *restrict lows, float *restrict highs, const float *restrict x, long n) {
    long i = 0;
    for (; i + 32 <= n; i += 32)
        for (int k = 0; k < 32; k += ELEMENTS) {
            store_floats(lows + k, smaller(load_floats(x + i + k), load_floats(lows + k)));
            store_floats(highs + k, larger(load_floats(x + i + k), load_floats(highs + k)));
        }
    return i;
}
