//go:build amd64 || arm64

#include "../lanes/lanes.h"
#include "vector.h"

enum { PIXELS = VECTOR / 2 };

// samples loads those of PIXELS pixels from x on, and brings them to 14 bits. Halved samples each serve two pixels.
INLINE words samples(const uint8_t *row, size_t x, int deep, int halved, unsigned_words to_top) {
  if (!deep && !halved) return bytes_to_words(row + x) << 6;
  if (!deep) return (words)shuffle(bytes_to_ints(row + x / 2), BYTES(0, -1, 0, -1, 4, -1, 4, -1, 8, -1, 8, -1, 12, -1, 12, -1)) << 6;
  typedef int64_t two __attribute__((vector_size(16)));
  ints v = halved ? shuffle(BY_LANE((two){LOAD(int64_t, row + x + 8 * l)}), BYTES(0, 1, 0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7, 6, 7)) : load(row + 2 * x);
  return (words)((unsigned_words)v * to_top >> 2);
}

// store_rgb clips and interleaves three channels.
INLINE void store_rgb(uint8_t *dst, const words *c) {
  ints rg = pack_words(c[0], c[1]), b = pack_words(c[2], c[2]);
  ints head = shuffle(rg, BYTES(0, 8, -1, 1, 9, -1, 2, 10, -1, 3, 11, -1, 4, 12, -1, 5)) |
              shuffle(b, BYTES(-1, -1, 0, -1, -1, 1, -1, -1, 2, -1, -1, 3, -1, -1, 4, -1));
  ints tail = shuffle(rg, BYTES(13, -1, 6, 14, -1, 7, 15, -1, -1, -1, -1, -1, -1, -1, -1, -1)) |
              shuffle(b, BYTES(-1, 5, -1, -1, 6, -1, -1, 7, -1, -1, -1, -1, -1, -1, -1, -1));
  store_lanes(dst, 24, head);
  store_heads(dst + 16, 8, 24, tail);
}

INLINE void convert(uint8_t *dst, const uint8_t *luma, const uint8_t *const *chroma, const cedar_planes *p,
                    const int32_t *between, int deep, int halved) {
  const unsigned_words to_top = (uint16_t)(1 << (16 - p->depth)) + (unsigned_words){0};
  const size_t width = p->width;
  words color[3][4];
  for (int i = 0; i < 12; i++) color[i / 4][i % 4] = p->color[i] + (words){0};
  for (int y = 0; y < p->rows; y++, between += 3, dst += p->dst_stride, luma += p->strides[0]) {
    const uint8_t *first[2], *second[2];
    UNROLLED for (int i = 0; i < 2; i++) {
      first[i] = chroma[i] + between[0] * p->strides[i + 1];
      second[i] = chroma[i] + between[1] * p->strides[i + 1];
    }
    const int16_t weight = between[2];
    for (size_t next = 0; next < width; next += PIXELS) {
      size_t x = next + PIXELS <= width ? next : width - PIXELS;  // The last block overlaps the one before.
      words in[3] = {samples(luma, x, deep, 0, to_top)}, out[3];
      UNROLLED for (int i = 0; i < 2; i++) {
        in[i + 1] = samples(first[i], x, deep, halved, to_top);
        if (weight == 0) continue;
        words rise = samples(second[i], x, deep, halved, to_top) - in[i + 1];
        in[i + 1] += multiply_fractions(rise, weight + (words){0});
      }
      UNROLLED for (int c = 0; c < 3; c++) {
        words sum = color[c][3];
        UNROLLED for (int i = 0; i < 3; i++) sum += multiply_fractions(in[i], color[c][i]);
        out[c] = sum >> 4;
      }
      store_rgb(dst + 3 * x, out);
    }
  }
}

TARGET void cedar_planes_to_rgb(uint8_t *dst, const uint8_t *luma, const uint8_t *u, const uint8_t *v, cedar_planes p,
                                const int32_t *between) {
  const uint8_t *chroma[2] = {u, v};
  if (p.depth == 8 && p.halved) convert(dst, luma, chroma, &p, between, 0, 1);
  else if (p.depth == 8) convert(dst, luma, chroma, &p, between, 0, 0);
  else if (p.halved) convert(dst, luma, chroma, &p, between, 1, 1);
  else convert(dst, luma, chroma, &p, between, 1, 0);
}
