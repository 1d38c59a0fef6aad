// What the entropy decoders share.
//
// Most of a decode is Huffman codes, and libjpeg reads those of unwanted blocks as slowly as any
// others, so these stand in for its own. They accept only regular data, on which they give libjpeg's
// coefficients. At anything else they give up, and the decode starts over without them.
#pragma once
#include "private.h"
#include "steps.h"

// A workspace outlives a file, since the next one often has the same codes.
typedef struct {
  ac_table ac[NUM_HUFF_TBLS];
  short_table dc[NUM_HUFF_TBLS], progressive;
  step_tables steps;
  uint8_t plain[];  // the file's size, and OVERRUN
} workspace;

// The end of the data is checked for once per MCU, which has at most 31 bits per coefficient.
enum { OVERRUN = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 32 };

// A cursor is the next MCU of a scan, and the rectangle of those that are wanted.
typedef struct {
  unsigned row, column, first_row, end_row, first_column, end_column;
} cursor;

INLINE int is_wanted(const cursor *c) { return c->row >= c->first_row && c->column >= c->first_column && c->column < c->end_column; }

INLINE void advance(cursor *c, j_decompress_ptr info) {
  if (++c->column == info->MCUs_per_row) c->column = 0, c->row++;
}

// DISPATCHED(name, body, result, argument) defines name(), which returns body, a method for libjpeg, compiled for the best of this CPU.
#define AS_METHOD(name, body, result, argument) static result name(j_decompress_ptr info, argument a) { return body(info, a); }
#ifdef __x86_64__
// Every CPU with the two features asked about has the others, which not every compiler can ask about.
#define DISPATCHED(name, body, result, argument)                                                          \
  AS_METHOD(name##_plain, body, result, argument)                                                         \
  __attribute__((target("bmi,bmi2,movbe,popcnt"))) AS_METHOD(name##_bmi2, body, result, argument)         \
  static __typeof__(&name##_plain) name(void) {                                                           \
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? name##_bmi2 : name##_plain; \
  }
#else
#define DISPATCHED(name, body, result, argument) \
  AS_METHOD(name##_plain, body, result, argument) static __typeof__(&name##_plain) name(void) { return name##_plain; }
#endif
