// Lookup tables for JPEG's Huffman codes.
#pragma once
#include <stdio.h>

#include <jpeglib.h>

#include "bits.h"

enum {
  AC_BITS = 11,  // that index a table; more would crowd the first-level cache
  SHORT_BITS = 9,
  END_OF_BLOCK = 64,  // as an advance, it ends any block
  LONG_CODE = 255,    // the advance where the first code has more than AC_BITS bits
};

// A symbol is a code and then `size` bits of value: `length` bits in all. It moves `advance` places
// along the block's zigzag.
typedef struct {
  uint8_t length, advance, size;
} symbol;

INLINE int ends_block(symbol s) { return s.size == 0 && s.advance != 16; }

typedef struct {
  uint8_t counts[17], values[256];  // as the file defines the code
  int built;
  uint32_t limit[17];  // the first 16-bit prefix that starts with no code of up to this length
  int offset[17];      // from a code of this length to its place in values
} codebook;

// cedar_huffman_load reports whether book had to change to hold the code.
int cedar_huffman_load(codebook *book, const JHUFF_TBL *code);

INLINE symbol short_symbol(int code_length, int value) { return (symbol){code_length + (value & 15), (value >> 4) + 1, value & 15}; }

INLINE symbol ac_symbol(int code_length, int value) {
  symbol s = short_symbol(code_length, value);
  if (ends_block(s)) s.advance = END_OF_BLOCK;
  return s;
}

// find_code returns the length of the code at the top of bits, which is at least `from`, or 0.
INLINE int find_code(const codebook *book, uint64_t bits, int from, int *value) {
  for (int length = from; length <= 16; length++)
    if (bits >> 48 < book->limit[length]) {
      *value = book->values[(int)(bits >> (64 - length)) + book->offset[length]];
      return length;
    }
  return 0;
}

// An entry is one symbol, whose advance is its run plus one, whatever its size. A length of 0 means a longer code.
typedef struct {
  codebook book;
  struct {
    symbol s;
    uint8_t padding;
  } entry[1 << SHORT_BITS];
} short_table;

// An entry stands for two symbols if both codes lie within its index, and else for one, which then
// counts as both the first and the last. length and advance are the totals. They are arrays of their
// own, since the next lookup waits for them and nothing else, and a skipped block needs little more.
typedef struct {
  uint8_t length[1 << AC_BITS], advance[1 << AC_BITS];
  struct ac_detail {
    symbol first;
    uint8_t last_size;
  } detail[1 << AC_BITS];
  codebook book;
} ac_table;

// These rebuild a table unless it already holds the code, which libjpeg has checked.
void cedar_huffman_short(short_table *t, const JHUFF_TBL *code);
void cedar_huffman_ac(ac_table *t, const JHUFF_TBL *code);

// These decode the symbol at the top of bits without a table. Its length is 0 if no code matches.
symbol cedar_huffman_short_symbol(const codebook *book, uint64_t bits);
symbol cedar_huffman_ac_symbol(const codebook *book, uint64_t bits);

// next_symbol refills r and returns its next symbol, which it does not consume.
INLINE symbol next_symbol(bit_reader *r, const short_table *t) {
  symbol s = t->entry[r->bits >> (64 - SHORT_BITS)].s;
  refill(r);
  return __builtin_expect(s.length != 0, 1) ? s : cedar_huffman_short_symbol(&t->book, r->bits);
}
