// Lookup tables for JPEG's Huffman codes.
#include <stdint.h>
#include <stdio.h>

#include <jpeglib.h>

enum {
  AC_BITS = 12,  // that index a table
  DC_BITS = 9,
  END_OF_BLOCK = 64,  // as an advance, it ends any block
  LONG_CODE = 255,    // the advance where the first code has more than AC_BITS bits
};

// A symbol is a code and then `size` bits of value: `length` bits in all. It moves `advance` places
// along the block's zigzag.
typedef struct {
  uint8_t length, advance, size;
} symbol;

typedef struct {
  uint8_t counts[17], values[256];  // as the file defines the code
  int built;
  uint32_t limit[17];  // the first 16-bit prefix that starts with no code of up to this length
  int offset[17];      // from a code of this length to its place in values
} codebook;

typedef struct {
  codebook book;
  struct {
    uint8_t length, size;  // a length of 0 means a longer code
  } entry[1 << DC_BITS];
} dc_table;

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
void cedar_huffman_dc(dc_table *t, const JHUFF_TBL *code);
void cedar_huffman_ac(ac_table *t, const JHUFF_TBL *code);

// These decode the symbol at the top of bits without a table. Its length is 0 if no code matches.
symbol cedar_huffman_dc_symbol(const codebook *book, uint64_t bits);
symbol cedar_huffman_ac_symbol(const codebook *book, uint64_t bits);
