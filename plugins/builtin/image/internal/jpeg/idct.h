// From blocks in zigzag order to samples, with libjpeg's results.
#pragma once
#include "private.h"

// A transform is the inverse DCT of one component.
typedef struct {
  int16_t scale[DCTSIZE2];  // the quantization table, in the order that the vector code wants
  jpeg_component_info *component;
  inverse_dct library;
  unsigned size;  // of the square that a block becomes
  int in_pairs;   // the vector code may stand in for the library's
} transform;

// zero_block works in pieces, since for a whole block GCC picks an instruction that is slow to start.
INLINE void zero_block(JCOEF *block) {
  typedef uint64_t piece __attribute__((vector_size(16), may_alias));
  _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++) ((volatile piece *)block)[i] = (piece){0};
}

void cedar_transform_start(transform *t, j_decompress_ptr info, jpeg_component_info *component);

// cedar_transform_pair writes two blocks side by side, from a column on, and zeroes them. To write one, give it twice.
void cedar_transform_pair(const transform *t, j_decompress_ptr info, JCOEF *left, JCOEF *right, JSAMPARRAY rows, unsigned column);
