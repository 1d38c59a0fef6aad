// An entropy decoder for sequential JPEGs. It takes up to two symbols a lookup, reads only the lengths
// in a block that is not wanted, and passes over whole restart intervals.
#pragma once
#include "index.h"

// An indexer writes a seek index.
typedef struct {
  uint8_t *index;  // null if none is being made
  grid grid;
  unsigned column;     // of the next mark
  size_t marks, last;  // how many there are, and the last one's byte
  // Adding offset leads from `counted`, in the stretch, back to the scan. It grows with each byte that had a stuffed one after it.
  const uint8_t *counted;
  size_t offset;
} indexer;

typedef struct {
  stretch data;
  indexer indexer;
  unsigned intervals, left;  // intervals begun, and MCUs left in this one
  int unwanted;              // no MCU of the interval is wanted
  cursor at;                 // Its end_row is not used: libjpeg stops there by itself.
  unsigned dc[MAX_COMPS_IN_SCAN];
  struct {
    const short_table *dc;
    const ac_table *ac;
    unsigned *previous;
    int one_pixel;  // The block becomes so small that only its DC value counts.
  } block[D_MAX_BLOCKS_IN_MCU];
  void (*give_up)(j_decompress_ptr);  // does not return
} sequential;

// cedar_sequential_scan takes over a scan that has been started and cropped but not read. e must be zeroed, and be
// where info->client_data points.
void cedar_sequential_scan(sequential *e, j_decompress_ptr info, cursor wanted, workspace *w, void (*give_up)(j_decompress_ptr));

// cedar_sequential_begin_index makes a scan that e has just taken over write a seek index as it goes, of at most so many marks.
void cedar_sequential_begin_index(sequential *e, j_decompress_ptr info, uint8_t *index, size_t most);

// cedar_sequential_end_index reads the rest of the scan, and returns the number of marks, or 0 if it has no index.
size_t cedar_sequential_end_index(sequential *e, j_decompress_ptr info);
