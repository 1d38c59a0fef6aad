// An entropy decoder for sequential JPEGs. It takes up to two symbols a lookup, reads only the lengths
// in a block that is not wanted, and passes over whole restart intervals.
#pragma once
#include "index.h"

typedef struct {
  stretch data;
  unsigned intervals, left;  // intervals begun, and MCUs left in this one
  int unwanted;              // no MCU of the interval is wanted
  cursor at;                 // Its end_row is not used: libjpeg stops there by itself.
  unsigned dc[MAX_COMPS_IN_SCAN];
  struct {
    const short_table *dc;
    const ac_table *ac;
    unsigned *previous;
  } block[D_MAX_BLOCKS_IN_MCU];
  void (*give_up)(j_decompress_ptr);  // does not return
} sequential;

// cedar_sequential_scan takes over a scan that has been started and cropped but not read. e must be zeroed, and be
// where info->client_data points.
void cedar_sequential_scan(sequential *e, j_decompress_ptr info, cursor wanted, workspace *w, void (*give_up)(j_decompress_ptr));

// cedar_sequential_index reads all of a scan that e has just taken over. It writes at most so many marks to index, and
// returns their number, or 0 if the scan can have no index.
size_t cedar_sequential_index(sequential *e, j_decompress_ptr info, uint8_t *index, size_t most);
