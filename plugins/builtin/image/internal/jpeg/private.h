// All that we use of libjpeg's private state. Few systems install the header that declares it, so these are the first
// members of its structs, as the tested versions have them.
#pragma once
#include "huffman.h"

// docs/development.md says how to test another version.
enum { OLDEST_TESTED = 2000003, NEWEST_TESTED = 3002000, NEWEST_TESTED_YEAR = 2026 };

// take_over makes libjpeg call f for each MCU of the present scan.
INLINE void take_over(j_decompress_ptr info, boolean (*f)(j_decompress_ptr, JBLOCKROW *)) {
  struct {
    void (*start_pass)(j_decompress_ptr);
    __typeof__(f) decode_mcu;
  } *methods = (void *)info->entropy;
  methods->decode_mcu = f;
}

// take_over_rows makes libjpeg call f for the samples of each row of MCUs, in a file of one scan.
INLINE void take_over_rows(j_decompress_ptr info, int (*f)(j_decompress_ptr, JSAMPIMAGE)) {
  struct {
    void (*start_input_pass)(j_decompress_ptr);
    int (*consume_data)(j_decompress_ptr);
    void (*start_output_pass)(j_decompress_ptr);
    __typeof__(f) decompress_data;
  } *methods = (void *)info->coef;
  methods->decompress_data = f;
}

typedef void (*inverse_dct)(j_decompress_ptr, jpeg_component_info *, JCOEFPTR block, JSAMPARRAY rows, JDIMENSION column);

INLINE inverse_dct inverse_dct_of(j_decompress_ptr info, const jpeg_component_info *c) {
  struct {
    void (*start_pass)(j_decompress_ptr);
    inverse_dct of_component[MAX_COMPONENTS];
  } *methods = (void *)info->idct;
  return methods->of_component[c->component_index];
}
