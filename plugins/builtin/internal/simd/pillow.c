//go:build cgo && (amd64 || arm64)

#include "shorthands.h"

TARGET long aug_blend(float *dst, const float *base, const float *x, long n, float factor) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        floats from = load_floats(base + i);
        store_floats(dst + i, fit(from + (load_floats(x + i) - from) * factor, (aug_levels){255, true}));
    }
    return i;
}

TARGET long aug_pillow_luma(float *dst, const float *r, const float *g, const float *b, long n) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS)
        store_floats(dst + i, floor_floats((load_floats(r + i) * 19595 + load_floats(g + i) * 38470 + load_floats(b + i) * 7471 + 32768) * 0x1p-16f));
    return i;
}

// Pillow mixes floats and doubles. A double that is rounded to a float equals the floats' own product or quotient.
INLINE doubles as_float(doubles x) {
    float rounded[ELEMENTS / 2];
    doubles_to_floats(rounded, x);
    return floats_to_doubles(rounded);
}

// of_sector picks a channel's level, by how far the sector lies from the two in which that is the nearer one.
INLINE doubles of_sector(doubles distance, doubles near, doubles middle, doubles far) {
    doubles square = distance * distance, other = CHOOSE(square > 4, far, middle);
    return CHOOSE(square < 1, near, other);
}

TARGET long aug_shift_hue(float *r, float *g, float *b, long n, int shift) {
    const doubles zero = {0}, one = zero + 1;
    long i = 0;
    for (; i + ELEMENTS / 2 <= n; i += ELEMENTS / 2) {
        doubles red = floats_to_doubles(r + i), green = floats_to_doubles(g + i), blue = floats_to_doubles(b + i);
        // The upper half of a level's double is ordered as a float is, and the lower half is zero.
        doubles high = (doubles)larger(larger((floats)red, (floats)green), (floats)blue);
        doubles spread = high - (doubles)smaller(smaller((floats)red, (floats)green), (floats)blue);
        // A grey pixel gets no saturation, and so keeps its level whatever its hue.
        doubles divisor = (doubles)larger((floats)spread, (floats)one);
#define BY_HIGHEST(if_red, if_green, if_blue) ({ doubles rest = CHOOSE(high == green, if_green, if_blue); CHOOSE(high == red, if_red, rest); })
        doubles ahead = as_float((high - BY_HIGHEST(blue, red, green)) / divisor), behind = as_float((high - BY_HIGHEST(green, blue, red)) / divisor);
        doubles turns = as_float(BY_HIGHEST(zero, zero + 2, zero + 4) + ahead - behind) / 6 + 1;
        doubles hue = floor_doubles(as_float(turns - floor_doubles(turns)) * 255) + (double)shift;
        hue -= CHOOSE(hue > 255, zero + 256, zero);
        doubles s = as_float(floor_doubles(as_float(spread / (doubles)larger((floats)high, (floats)one)) * 255) / 255);

        doubles sixths = hue * 6 / 255, sector = floor_doubles(sixths), past = as_float(sixths - sector);
        doubles by = CHOOSE(floor_doubles(sector * 0.5) * 2 == sector, s * (1 - past), as_float(s * past));
        doubles low = floor_doubles(high * (1 - s) + 0.5), middle = floor_doubles(high * (1 - by) + 0.5);
        sector = CHOOSE(sector == 6, zero, sector);
        doubles_to_floats(r + i, of_sector(sector - 2.5, low, middle, high));
        doubles_to_floats(g + i, of_sector(sector - 1.5, high, middle, low));
        doubles_to_floats(b + i, of_sector(sector - 3.5, high, middle, low));
    }
    return i;
}

TARGET long aug_box(uint8_t *dst, const uint8_t *src, long n, const int64_t *starts, long count, uint32_t inner, uint32_t outer) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        ints sum = {0}, ends = bytes_to_ints(src + starts[0] + i) + bytes_to_ints(src + starts[count - 1] + i);
        for (long t = 1; t < count - 1; t++) sum += bytes_to_ints(src + starts[t] + i);
        store_bytes(dst + i, (ints)(((unsigned_ints)sum * inner + (unsigned_ints)ends * outer + (1 << 23)) >> 24));
    }
    return i;
}
