// The seek index of a sequential scan.
//
// Each row of MCUs has the same number of marks, evenly spaced from its first MCU on. A mark has 64 bits, little-endian:
// 31 for its position, in bits from the scan's start with stuffed bytes counted, and then 11 for the DC value
// that each component has reached. To change any of this, raise IndexFormat.
#pragma once
#include "scan.h"

enum {
  POSITION_BITS = 31,
  DC_BITS = 11,  // which hold any value that an encoder makes of 8-bit samples
  MARK_SIZE = 8,
  BLOCK_BYTES = 256,  // more than any block takes, without stuffed bytes
};

typedef struct {
  size_t position;
  int dc[MOST_COMPONENTS];
} mark;

// A grid says where marks lie. Its spacing is 0 if the scan can have no index with so few marks.
typedef struct {
  unsigned spacing, per_row;
} grid;

// grid_of returns the finest grid of at most so many marks. Given the number that it has, it returns it again.
INLINE grid grid_of(j_decompress_ptr info, size_t marks) {
  size_t most = marks / info->MCU_rows_in_scan;
  if (most == 0 || info->comps_in_scan > MOST_COMPONENTS) return (grid){0};
  unsigned spacing = (info->MCUs_per_row + most - 1) / most;
  spacing += spacing % 2;  // Blocks are transformed in pairs.
  if (spacing * info->blocks_in_MCU > MOST_BLOCKS) return (grid){0};
  return (grid){spacing, (info->MCUs_per_row + spacing - 1) / spacing};
}

// end_before is where the bytes end that hold all bits before a position. It may lie inside a byte that has a stuffed one after it.
INLINE size_t end_before(size_t position) { return position / 8 + 2; }

// longest_span bounds the bytes from a mark to the next.
INLINE size_t longest_span(j_decompress_ptr info, grid g) { return (size_t)g.spacing * info->blocks_in_MCU * BLOCK_BYTES; }

INLINE mark read_mark(const uint8_t *index, size_t number) {
  uint64_t word = 0;
  _Pragma("GCC unroll 8") for (int i = 0; i < MARK_SIZE; i++) word |= (uint64_t)index[number * MARK_SIZE + i] << 8 * i;
  mark m = {word & ((1ull << POSITION_BITS) - 1)};
  for (int c = 0; c < MOST_COMPONENTS; c++) m.dc[c] = (int64_t)(word << (64 - POSITION_BITS - (c + 1) * DC_BITS)) >> (64 - DC_BITS);
  return m;
}

// write_mark reports whether m fits.
INLINE int write_mark(uint8_t *index, size_t number, mark m) {
  uint64_t word = m.position;
  for (int c = 0; c < MOST_COMPONENTS; c++) word |= (uint64_t)(m.dc[c] & ((1 << DC_BITS) - 1)) << (POSITION_BITS + c * DC_BITS);
  for (int i = 0; i < MARK_SIZE; i++) index[number * MARK_SIZE + i] = word >> 8 * i;
  mark kept = read_mark(index, number);
  return kept.position == m.position && !memcmp(kept.dc, m.dc, sizeof m.dc);
}
