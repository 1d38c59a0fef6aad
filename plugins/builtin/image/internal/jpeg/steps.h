// Tables that decode a regular sequential scan in steps without branches, so that one loop can take turns at several streams.
//
// A step reads one symbol or two. Blocks lie end to end, each in zigzag order, so a stream's place among their
// coefficients says all about it, and in particular which table its next step comes from.
#pragma once
#include "huffman.h"

enum {
  STEP_BITS = 11,  // that index a table
  STEPS_PER_LOAD = 3,
  LONGEST_STEP = 56 / STEPS_PER_LOAD,
  MOST_COMPONENTS = 3,
  MOST_BLOCKS = 512,  // in a stream
  // Streams are looked at only between loads, so one may go on for so many blocks after its last.
  SPARE_BLOCKS = STEPS_PER_LOAD,
};

// A step advances to its first symbol's place, and from there to its last one's. Then it sets the bits of `skip` in the place,
// which ends the block if they are all set. The last value is the step's bits plus `offset`, which takes away the
// codes and gives the sign. A lone symbol counts as both. A length of 0 means that the table's index shows too little.
typedef struct {
  _Alignas(8) uint8_t length;
  uint8_t to_first, to_last, skip;
  int16_t first_value;
  uint16_t offset;
} step;

// A component has three tables: for a block's start, for its middle, and for where any symbol may be its last.
enum { START_TABLE, MIDDLE_TABLE, END_TABLE, TABLES_PER_COMPONENT };

typedef struct {
  step steps[MOST_COMPONENTS * TABLES_PER_COMPONENT << STEP_BITS];
  // For each place, where in `steps` the table starts that follows it. A stream starts at FIRST_PLACE.
  uint16_t after[(1 + MOST_BLOCKS + SPARE_BLOCKS + 1) * DCTSIZE2];
  struct {
    codebook dc, ac;
  } books[MOST_COMPONENTS];
} step_tables;

enum { FIRST_PLACE = DCTSIZE2 - 1 };  // as if a block had just ended

// cedar_step_tables fills t for streams of so many blocks of a scan. It keeps the steps of codes that t already holds.
void cedar_step_tables(step_tables *t, j_decompress_ptr info, unsigned blocks);

// cedar_long_step is for where a table has no step. It returns one symbol's, and ends the block if no code matches.
step cedar_long_step(const step_tables *t, size_t place, uint64_t bits);
