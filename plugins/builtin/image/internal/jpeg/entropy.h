// An entropy decoder for sequential JPEGs, which stands in for libjpeg's.
//
// Most of a decode is Huffman codes, and libjpeg reads those of unwanted blocks as slowly as any
// others. This one takes up to two symbols a lookup, reads only the lengths in a block that is not
// wanted, and passes over whole restart intervals. It accepts only regular data, on which it gives
// libjpeg's coefficients. At anything else it gives up, and libjpeg's own decoder starts over.
#include "huffman.h"

// The top `count` bits of `bits` come next, and then the bytes from `next` on.
typedef struct {
  uint64_t bits;
  unsigned count;
  const uint8_t *next;
} bit_reader;

typedef struct {
  bit_reader reader;
  uint8_t *plain, *plain_end;      // the present interval, without its stuffed bytes
  const uint8_t *input, *input_end;  // the rest of the file
  int marker;                      // that ended the interval
  unsigned intervals, left;        // intervals begun, and MCUs left in this one
  int unwanted;                    // no MCU of the interval is wanted
  unsigned row, column, first_row, first_column, end_column;  // in MCUs
  unsigned dc[MAX_COMPS_IN_SCAN];
  struct {
    const dc_table *dc;
    const ac_table *ac;
    unsigned *previous;
  } block[D_MAX_BLOCKS_IN_MCU];
  void (*give_up)(j_decompress_ptr);  // does not return
} entropy;

size_t cedar_entropy_workspace(size_t file_size);

// cedar_entropy_install takes over a scan that has been started and cropped but not read, and whose
// first wanted pixel is at x, y. e must be zeroed, and be where info->client_data points.
void cedar_entropy_install(entropy *e, j_decompress_ptr info, unsigned x, unsigned y, void *workspace,
                           void (*give_up)(j_decompress_ptr));
