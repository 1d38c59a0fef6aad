// Reading the bits of a scan.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

// The top `count` bits of `bits` come next, and then the bytes from `next` on.
typedef struct {
  uint64_t bits;
  unsigned count;
  const uint8_t *next;
} bit_reader;

// A stretch is the data between two markers, copied to `plain` without its stuffed bytes.
typedef struct {
  bit_reader reader;
  uint8_t *plain, *plain_end;
  const uint8_t *input, *input_end;  // the rest of the file
  int marker;                        // that ended the stretch, or 0 for the end of the file
} stretch;

// cedar_next_stretch starts on the input up to the next marker, and reports whether it is regular.
int cedar_next_stretch(stretch *s);

// cedar_natural leads from a block's zigzag order to its rows.
extern const uint8_t cedar_natural[64] __attribute__((visibility("hidden")));

// overran reports whether r has given bits that the stretch does not have.
INLINE int overran(const stretch *s, const bit_reader *r) { return (r->next - s->plain_end) * 8 > (ptrdiff_t)r->count; }

INLINE uint64_t big_endian(const uint8_t *bytes) {
  uint64_t word;
  memcpy(&word, bytes, 8);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word;
}

// refill leaves at least 56 bits. No entry takes more than 31, so the next index is there before it.
INLINE void refill(bit_reader *r) {
  r->bits |= big_endian(r->next) >> r->count;
  r->next += (63 ^ r->count) >> 3;
  r->count |= 56;
}

INLINE void consume(bit_reader *r, unsigned n) {
  r->bits <<= n;
  r->count -= n;
}

// value_of returns the coefficient in the last `size` of the top `length` bits. A leading 0 marks a
// negative one.
INLINE int value_of(uint64_t bits, unsigned length, unsigned size) {
  unsigned mask = (1u << size) - 1, raw = (bits >> (-length & 63)) & mask;
  return (int)raw - (int)(mask & -(unsigned)(raw + raw < mask));
}
