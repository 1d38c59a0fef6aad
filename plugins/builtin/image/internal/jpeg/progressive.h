// An entropy decoder for the AC scans of progressive JPEGs.
//
// A refining scan cannot be parsed without knowing which coefficients are not zero. That is kept as a
// bit mask for each block, so that a block that is not wanted is never touched. Each scan stops after
// the last row that is wanted.
#pragma once
#include "scan.h"

typedef struct {
  int left, top, right, bottom;  // the pixels wanted; set by the caller, like the next two
  workspace *workspace;
  void (*give_up)(j_decompress_ptr);  // does not return

  stretch data;
  uint64_t *nonzero[MAX_COMPONENTS];  // in zigzag order, for each block of a component
  uint64_t *mask;                     // the next block's
  unsigned empty;                     // blocks left in a run that has no new coefficients
  cursor at;
} progressive;

// cedar_progressive_scan takes over a scan that has been started but not read, unless it is of DC
// values. It must see every scan of the file. p starts zeroed, and is where info->client_data points.
void cedar_progressive_scan(progressive *p, j_decompress_ptr info);
