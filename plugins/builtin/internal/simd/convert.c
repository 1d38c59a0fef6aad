//go:build cgo && (amd64 || arm64)

#include "shorthands.h"

INLINE ints to_levels(floats x) { return nearest_ints(clamp(x, all(0), all(255))); }

TARGET long aug_widen(float *dst, const uint8_t *src, long n) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_floats(dst + i, to_floats(bytes_to_ints(src + i)));
    return i;
}

TARGET long aug_narrow(uint8_t *dst, const float *src, long n) {
    long i = 0;
    for (ints v[4]; i + VECTOR <= n; i += VECTOR) {
        UNROLLED for (int k = 0; k < 4; k++) v[k] = to_levels((floats)load_lanes(src + i + 4 * k, 64));
        store(dst + i, pack_words(pack_ints(v[0], v[1]), pack_ints(v[2], v[3])));
    }
    return i;
}

TARGET long aug_split_bytes(float *r, float *g, float *b, const uint8_t *src, long n) {
    long i = 0;
    for (ints c[3]; i + ELEMENTS <= n; i += ELEMENTS) {
        load_rgb8(c, src + 3 * i);
        store_floats(r + i, to_floats(c[0]));
        store_floats(g + i, to_floats(c[1]));
        store_floats(b + i, to_floats(c[2]));
    }
    return i;
}

TARGET long aug_join_bytes(uint8_t *dst, const float *r, const float *g, const float *b, long n) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) {
        ints pixels = to_levels(load_floats(r + i)) | to_levels(load_floats(g + i)) << 8 | to_levels(load_floats(b + i)) << 16;
        store_heads(dst + 3 * i, 12, 12, shuffle(pixels, WITHOUT_FOURTHS));
    }
    return i;
}

TARGET long aug_split(float *r, float *g, float *b, const float *src, long n) {
    long i = 0;
    for (floats c[3]; i + ELEMENTS <= n; i += ELEMENTS) {
        load_rgb32(c, src + 3 * i);
        store_floats(r + i, c[0]);
        store_floats(g + i, c[1]);
        store_floats(b + i, c[2]);
    }
    return i;
}

TARGET long aug_join(float *dst, const float *r, const float *g, const float *b, long n) {
    long i = 0;
    for (; i + ELEMENTS <= n; i += ELEMENTS) store_rgb32(dst + 3 * i, load_floats(r + i), load_floats(g + i), load_floats(b + i));
    return i;
}
