//go:build amd64 || arm64

// Resizing of uint8 pixels.
#include "../lanes/lanes.h"
#include "vector.h"

enum { PILLOW_BITS = 22, LOW_BITS = 8 };

// A lane makes four neighbouring columns. column_pair has two weights of the same one of those in each lane.
INLINE ints column_pair(const int16_t *w, int taps) { return int_per_lane(w, 4 * taps * sizeof *w); }

INLINE ints join(ints high, ints low) { return (ints)((unsigned_ints)high << LOW_BITS) + low; }

// to_bytes shifts, clips and packs four vectors of sums, lane by lane.
INLINE ints to_bytes(const ints sum[4], ints shift) {
  return pack_words(pack_ints(sum[0] >> shift, sum[1] >> shift), pack_ints(sum[2] >> shift, sum[3] >> shift));
}

// A shift by a vector is one instruction, where that by a number may be two. The compiler must not see through it.
INLINE ints shift_of(int shift) { return *(volatile ints *)&(ints){0} + shift; }

// horizontal_u8 makes ELEMENTS columns at a time. A lane holds one pixel's channels, and takes two taps
// a multiplication. If `held` taps are known to be enough, their weights stay in registers for all rows.
INLINE void horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                          int n, const int32_t *start, const int16_t *high, const int16_t *low, int taps, int shift, int held) {
  const bytes two_taps[2] = {PAIRS(0, n), PAIRS(2 * n, 3 * n)};
  const ints half = all_ints(1 << (shift - 1)), shifts = shift_of(shift);
  for (size_t x = 0; x < (size_t)width; x += ELEMENTS) {
    size_t at[ELEMENTS];
    ints first[4][2];
    UNROLLED for (int p = 0; p < ELEMENTS; p++) at[p] = (size_t)start[x + p] * n;
    UNROLLED for (int p = 0; p < 8; p++) first[p / 2][p % 2] = column_pair(low + (x + p / 2) * taps + p % 2 * 2, taps);
    const uint8_t *in = src;
    uint8_t *out = dst + x * n;
    for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
      ints sum[4] = {half, half, half, half}, upper[4] = {0};
      __builtin_prefetch(in + at[0] + rows * src_stride, 0, 2);  // the caller's next strip, which may be in no cache
      for (int t = 0; t < taps; t += 4)
        UNROLLED for (int p = 0; p < 4; p++) {
          ints v = BY_LANE(LOAD(lane, in + at[p + 4 * l] + t * n));
          UNROLLED for (int i = 0; i < 2; i++) {
            if (held == 2 && i == 1) break;
            size_t w = (x + p) * taps + t + 2 * i;
            ints values = shuffle(v, two_taps[i]);
            sum[p] = add_pairs(sum[p], values, held ? first[p][i] : column_pair(low + w, taps));
            if (high) upper[p] = add_pairs(upper[p], values, column_pair(high + w, taps));
          }
        }
      UNROLLED for (int p = 0; p < 4; p++) sum[p] = high ? join(upper[p], sum[p]) : sum[p];
      ints pixels = to_bytes(sum, shifts);
      store_lanes(out, 4 * n, n == 3 ? shuffle(pixels, WITHOUT_FOURTHS) : pixels);
    }
  }
}

// near reports whether the first four taps of each four RGB columns lie within 64 bytes.
INLINE bool near(const int32_t *start, int width) {
  bool all = true;
  for (int x = 0; x < width; x += 4) all &= (__builtin_abs(start[x + 3] - start[x]) + 4) * 3 <= 64;
  return all;
}

#ifdef WIDE
// horizontal_near is horizontal_u8 for such columns. Filling four lanes one by one would cost what the width
// saves, but AVX-512 can shuffle across them, so here a vector is four neighbouring columns from one load.
INLINE void horizontal_near(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                            const int32_t *start, const int16_t *low, int shift, int pairs) {
#define SPREAD(places, v) (ints) _mm512_permutexvar_epi32((native)(places), (native)(v))
#define RGB(p) 4 * p, 4 * p + 1, 4 * p + 2, 4 * p + 16, 4 * p + 17, 4 * p + 18, 4 * p + 32, 4 * p + 33, 4 * p + 34, 4 * p + 48, 4 * p + 49, 4 * p + 50
  const ints lanes = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3}, half = all_ints(1 << (shift - 1)), shifts = shift_of(shift);
  const bytes in_order = {RGB(0), RGB(1), RGB(2), RGB(3)};
  const __mmask64 low_bytes = 0x5555555555555555;
  for (size_t x = 0; x < (size_t)width; x += ELEMENTS) {
    size_t at[4];
    ints weights[4][2];
    bytes places[4][2];
    UNROLLED for (int p = 0; p < 4; p++) {
      const int32_t *four = start + x + 4 * p, least = four[0] < four[3] ? four[0] : four[3];
      at[p] = (size_t)least * 3;
      bytes offsets = (bytes)((SPREAD(lanes + 4 * p, load(start + x)) - least) * 0x030003);
      places[p][0] = PAIRS(0, 3) + offsets, places[p][1] = PAIRS(6, 9) + offsets;
      UNROLLED for (int i = 0; i < 2; i++) weights[p][i] = SPREAD(2 * lanes + 8 * (p % 2) + i, load(low + 4 * x + 32 * (p / 2)));
    }
    const uint8_t *in = src;
    uint8_t *out = dst + 3 * x;
    for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
      ints sum[4] = {half, half, half, half};
      __builtin_prefetch(in + at[0] + rows * src_stride, 0, 2);
      __builtin_prefetch(in + at[2] + rows * src_stride, 0, 2);
      UNROLLED for (int p = 0; p < 4; p++) {
        native v = (native)load(in + at[p]);
        UNROLLED for (int i = 0; i < pairs; i++)
          sum[p] = add_pairs(sum[p], (ints)_mm512_maskz_permutexvar_epi8(low_bytes, (native)places[p][i], v), weights[p][i]);
      }
      store(out, (ints)_mm512_permutexvar_epi8((native)in_order, (native)to_bytes(sum, shifts)));
    }
  }
}
#endif

enum { MOST_PAIRS = 12 };

// columns is the weights of ELEMENTS columns, laid out for each pair of taps as horizontal_u8 multiplies by them.
typedef struct {
  ints low[MOST_PAIRS][4], high[MOST_PAIRS][4];
  size_t at[ELEMENTS];
} columns;

INLINE void columns_rgb8(uint8_t *out, size_t dst_stride, const uint8_t *in, size_t src_stride, int rows, const columns *c,
                         int shift, int exact, int pairs) {
  const bytes two_taps[2] = {PAIRS(0, 3), PAIRS(6, 9)};
  const ints half = all_ints(1 << (shift - 1)), shifts = shift_of(shift);
  for (int y = 0; y < rows; y++, in += src_stride, out += dst_stride) {
    ints sum[4];
    __builtin_prefetch(in + c->at[0] + rows * src_stride, 0, 2);
    UNROLLED for (int p = 0; p < 4; p++) {
      ints lower = half, upper = {0};
      _Pragma("GCC unroll 8") for (int t = 0; t < pairs; t += 2) {
        ints v = BY_LANE(LOAD(lane, in + c->at[p + 4 * l] + 6 * t));
        UNROLLED for (int i = 0; i < 2; i++) {
          if (t + i == pairs) break;
          ints values = shuffle(v, two_taps[i]);
          lower = add_pairs(lower, values, c->low[t + i][p]);
          if (exact) upper = add_pairs(upper, values, c->high[t + i][p]);
        }
      }
      sum[p] = exact ? join(upper, lower) : lower;
    }
    store_lanes(out, 12, shuffle(to_bytes(sum, shifts), WITHOUT_FOURTHS));
  }
}

// horizontal_rgb8 is horizontal_u8 for weights that do not fit the registers. It lays them out once for
// all rows, and leaves out the last taps where they have no weight.
INLINE void horizontal_rgb8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                            const int32_t *start, const int16_t *high, const int16_t *low, int taps, int used, int shift, int exact) {
  columns c;
  for (size_t x = 0; x < (size_t)width; x += ELEMENTS) {
    int pairs = 1;
    UNROLLED for (int p = 0; p < ELEMENTS; p++) c.at[p] = (size_t)start[x + p] * 3;
    for (int t = 0; 2 * t < used; t++) {
      ints any = {0};
      UNROLLED for (int p = 0; p < 4; p++) {
        any |= c.low[t][p] = column_pair(low + (x + p) * taps + 2 * t, taps);
        if (exact) any |= c.high[t][p] = column_pair(high + (x + p) * taps + 2 * t, taps);
      }
      UNROLLED for (int l = 0; l < LANES; l++) pairs = lane_of(any, l)[0] ? t + 1 : pairs;
    }
#define WITH_PAIRS(count) columns_rgb8(dst + 3 * x, dst_stride, src, src_stride, rows, &c, shift, exact, count)
    switch (pairs) {
      case 1: WITH_PAIRS(1); break;
      case 2: WITH_PAIRS(2); break;
      case 3: WITH_PAIRS(3); break;
      case 4: WITH_PAIRS(4); break;
      case 5: WITH_PAIRS(5); break;
      default: WITH_PAIRS(pairs);
    }
  }
}

// weigh_gray multiplies four taps of a lane's four columns, which are in values two columns a vector, and sums each column's.
INLINE ints weigh_gray(const ints values[2], const int16_t *w, size_t taps) {
  typedef int64_t two __attribute__((vector_size(16)));
  floats sums[2];
  UNROLLED for (int h = 0; h < 2; h++, w += 2 * taps)
    sums[h] = (floats)dot_pairs(values[h], BY_LANE((two){LOAD(int64_t, w + 4 * l * taps), LOAD(int64_t, w + (4 * l + 1) * taps)}));
  return (ints)PICK(sums[0], 0, 2, sums[1], 0, 2) + (ints)PICK(sums[0], 1, 3, sums[1], 1, 3);
}

INLINE void horizontal_gray8(uint8_t *restrict dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                             const int32_t *start, const int16_t *high, const int16_t *low, int taps, int shift) {
#define TAPS_OF(p) LOAD(int32_t, src + y * src_stride + t + start[x + 4 * l + p])
#define AS_WORDS(a) BYTES(a, -1, a + 1, -1, a + 2, -1, a + 3, -1, a + 4, -1, a + 5, -1, a + 6, -1, a + 7, -1)
  for (size_t x = 0; x < (size_t)width; x += ELEMENTS)
    for (int y = 0; y < rows; y++) {
      ints sum = all_ints(1 << (shift - 1));
      for (int t = 0; t < taps; t += 4) {
        ints v = BY_LANE((lane){TAPS_OF(0), TAPS_OF(1), TAPS_OF(2), TAPS_OF(3)});
        ints values[2] = {shuffle(v, AS_WORDS(0)), shuffle(v, AS_WORDS(8))};
        sum += weigh_gray(values, low + x * taps + t, taps);
        if (high) sum = join(weigh_gray(values, high + x * taps + t, taps), sum);
      }
      store_bytes(dst + y * dst_stride + x, sum >> shift);
    }
}

TARGET void KERNEL(cedar_horizontal_u8)(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                                        int channels, const int32_t *start, const int16_t *high, const int16_t *low, int taps,
                                        int used, int shift, bool wide) {
#define ROWS dst, dst_stride, src, src_stride, rows, width
  int short_filter = !high && used <= 4;
  IF_WIDE(wide && channels == 3 && used <= 2 * MOST_PAIRS && (!short_filter || near(start, width)), cedar_horizontal_u8, ROWS,
          channels, start, high, low, taps, used, shift, wide);
#ifdef WIDE
  if (short_filter && used <= 2)
    horizontal_near(ROWS, start, low, shift, 1);
  else if (short_filter)
    horizontal_near(ROWS, start, low, shift, 2);
  else if (high)
    horizontal_rgb8(ROWS, start, high, low, taps, used, shift, 1);
  else
    horizontal_rgb8(ROWS, start, NULL, low, taps, used, shift, 0);
#else
  if (channels == 1 && short_filter)
    horizontal_gray8(ROWS, start, NULL, low, 4, shift);
  else if (channels == 1)
    horizontal_gray8(ROWS, start, high, low, taps, shift);
  else if (channels == 4)
    horizontal_u8(ROWS, 4, start, high, low, taps, shift, 0);
  else if (short_filter && used <= 2)
    horizontal_u8(ROWS, 3, start, NULL, low, 4, shift, 2);
  else if (short_filter)
    horizontal_u8(ROWS, 3, start, NULL, low, 4, shift, 4);
  else if (high && used <= 2 * MOST_PAIRS)
    horizontal_rgb8(ROWS, start, high, low, taps, used, shift, 1);
  else if (used <= 2 * MOST_PAIRS)
    horizontal_rgb8(ROWS, start, NULL, low, taps, used, shift, 0);
  else if (!high)
    horizontal_u8(ROWS, 3, start, NULL, low, taps, shift, 0);
  else
    horizontal_u8(ROWS, 3, start, high, low, taps, shift, 0);
#endif
}

// vertical_row_u8 takes two rows a multiplication. An odd last row is paired with itself, at the
// zero weight that pads the table. The last vector overlaps the one before, so none passes the row's end.
INLINE void vertical_row_u8(uint8_t *restrict out, const uint8_t *in, size_t stride, size_t size, const int16_t *restrict high,
                            const int16_t *restrict low, int count, const uint8_t *later, size_t gap) {
  const ints half = all_ints(1 << (PILLOW_BITS - 1));
  const uint8_t *first = later, *second = later ? later + gap : NULL, *third = later ? second + gap : NULL;
  for (size_t next = 0; next < size; next += VECTOR) {
    size_t i = next < size - VECTOR ? next : size - VECTOR;
    if (later) {  // This vector's floats fill LANES cache lines. The three planes take turns.
      const uint8_t *done = first + 64 * LANES;
      UNROLLED for (int l = 0; l < LANES; l++) __builtin_prefetch(first + 64 * l);
      first = second, second = third, third = done;
    }
    ints sum[4] = {half, half, half, half}, upper[4] = {0}, values[4];
    _Pragma("GCC unroll 2") for (int t = 0; t < count; t += 2) {
      ints a = load(in + t * stride + i);
      pair_rows(values, a, t + 1 < count ? load(in + (t + 1) * stride + i) : a);
      UNROLLED for (int q = 0; q < 4; q++) {
        sum[q] = add_pairs(sum[q], values[q], all_ints(LOAD(int32_t, low + t)));
        upper[q] = add_pairs(upper[q], values[q], all_ints(LOAD(int32_t, high + t)));
      }
    }
    UNROLLED for (int q = 0; q < 4; q++) sum[q] = join(upper[q], sum[q]);
    store(out + i, to_bytes(sum, all_ints(PILLOW_BITS)));
  }
}

TARGET void KERNEL(cedar_vertical_u8)(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                                      const int32_t *start, const int32_t *count, const int16_t *high, const int16_t *low, int taps,
                                      const uint8_t *later, size_t gap, bool wide) {
  IF_WIDE(wide && size >= 2 * VECTOR, cedar_vertical_u8, dst, dst_stride, src, src_stride, rows, size, start, count, high, low, taps, later, gap, wide);
  for (int y = 0; y < rows; y++, dst += dst_stride, high += taps, low += taps) {
    const uint8_t *in = src + start[y] * src_stride;
#define WITH_TAPS(count) vertical_row_u8(dst, in, src_stride, size, high, low, count, later, gap)
    switch (count[y]) {
      case 2: WITH_TAPS(2); break;
      case 3: WITH_TAPS(3); break;
      case 4: WITH_TAPS(4); break;
      default: WITH_TAPS(count[y]);
    }
    if (later) later += size / 3 * sizeof(float);
  }
}
