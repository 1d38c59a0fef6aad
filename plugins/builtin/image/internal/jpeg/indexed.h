// A decoder for sequential JPEGs that have a seek index. It reads only from the last mark before the pixels that are wanted.
//
// The data after each mark is a stream of its own, and one loop takes turns at three of them. That hides the delay from one lookup
// to the next, and the end of a block is no branch to mispredict. An index shows that the whole scan is regular, so nothing is checked.
// Yet no index and no data can make it leave its buffers.
#pragma once
#include "idct.h"
#include "index.h"

enum { STREAMS = 3, SPANS = 4 };

// A span is the MCUs from a mark or a restart up to the next, or to the last one that is wanted in the row.
typedef struct {
  unsigned column, mcus;
  int dc[MOST_COMPONENTS];
  int done;
  uint8_t *plain;  // its data, without stuffed bytes
  JBLOCK *blocks;  // zeros, between uses
} span;

typedef struct {
  uint64_t bits;  // that come next, and then a 1, whose place counts those taken from `next` on
  const uint8_t *next;
  size_t place, end;
  JCOEF *coefficients;  // from the one after FIRST_PLACE on
} stream;

typedef struct {
  cursor at;  // the next span's first MCU
  grid grid;
  const uint8_t *index, *scan, *scan_end;
  stretch data;
  const step_tables *tables;
  stream *(*run)(j_decompress_ptr, stream *);
  stream streams[STREAMS];
  span *reading[STREAMS];  // what each stream reads
  int busy[STREAMS];       // and whether as more than a repetition of another
  span spans[SPANS];       // a ring
  unsigned started, finished;
  transform transforms[MOST_COMPONENTS];
} indexed;

// cedar_indexed_scan takes over a scan that has been started and cropped but not read, unless the scan can have no index of
// so many marks, and reports whether it did. e must be zeroed, and be where info->client_data points.
int cedar_indexed_scan(indexed *e, j_decompress_ptr info, cursor wanted, const uint8_t *index, size_t marks, workspace *w);
