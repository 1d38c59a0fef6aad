#include "entropy.h"

#include <limits.h>
#include <stddef.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

// How every libjpeg's struct jpeg_entropy_decoder starts. Few systems install the header that has it.
typedef struct {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW *);
} entropy_methods;

typedef struct {
  ac_table ac[NUM_HUFF_TBLS];
  dc_table dc[NUM_HUFF_TBLS];
  uint8_t plain[];
} workspace_layout;

// The end of the data is checked for once per MCU, which has at most 31 bits per coefficient.
enum { OVERRUN = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 32 };

size_t cedar_entropy_workspace(size_t file_size) { return sizeof(workspace_layout) + file_size + OVERRUN; }

// From zigzag order to rows. A run past the block's end lands on its last coefficient, as in libjpeg.
static const uint8_t natural[DCTSIZE2] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

// refill leaves at least 56 bits. No entry takes more than 31, so the next index is there before it.
INLINE void refill(bit_reader *r) {
  uint64_t word;
  memcpy(&word, r->next, 8);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  r->bits |= word >> r->count;
  r->next += (63 ^ r->count) >> 3;
  r->count |= 56;
}

INLINE void consume(bit_reader *r, unsigned n) {
  r->bits <<= n;
  r->count -= n;
}

// value_of returns the coefficient in the last `size` of the top `length` bits. A leading 0 marks a
// negative one.
INLINE int value_of(uint64_t bits, unsigned length, unsigned size) {
  unsigned mask = (1u << size) - 1, raw = (bits >> (-length & 63)) & mask;
  return (int)raw - (int)(mask & -(unsigned)(raw + raw < mask));
}

// read_ac reads a block's AC coefficients, into block if `keep`. It reports whether all codes were valid.
// Symbols without a value store a 0, at a place that no earlier symbol has reached.
INLINE int read_ac(bit_reader *r, const ac_table *t, JCOEF *block, int keep) {
  enum { LAST = DCTSIZE2 - 1 };
  for (size_t k = 0;;) {
    size_t index = r->bits >> (64 - AC_BITS), end = k + t->advance[index];
    unsigned length = t->length[index];
    const struct ac_detail *detail = &t->detail[index];
    refill(r);
    if (__builtin_expect(end < LAST, 1)) {
      if (keep) {
        block[natural[k + detail->first.advance]] = value_of(r->bits, detail->first.length, detail->first.size);
        block[natural[end]] = value_of(r->bits, length, detail->last_size);
      }
      consume(r, length);
      k = end;
      continue;
    }
    if (__builtin_expect(end - k == LONG_CODE, 0)) {
      symbol s = cedar_huffman_ac_symbol(&t->book, r->bits);
      if (s.length == 0) return 0;
      k += s.advance;
      if (keep) block[natural[k < LAST ? k : LAST]] = value_of(r->bits, s.length, s.size);
      consume(r, s.length);
      if (k >= LAST) return 1;
      refill(r);
      continue;
    }
    // The block ends here. If it does at the first symbol, the second is the next block's bits.
    k += detail->first.advance;
    unsigned first_length = detail->first.length, first_size = detail->first.size, size = detail->last_size;
    unsigned alone = -(unsigned)(k >= LAST);
    length ^= (length ^ first_length) & alone;
    if (keep) {
      block[natural[k < LAST ? k : LAST]] = value_of(r->bits, first_length, first_size);
      block[LAST] = value_of(r->bits, length, size ^ ((size ^ first_size) & alone));
    }
    consume(r, length);
    return 1;
  }
}

// read_mcu reads one MCU, and reports whether it was valid and lay within the interval.
INLINE int read_mcu(entropy *e, int n, JBLOCKROW *blocks, int keep) {
  bit_reader r = e->reader;
  for (int b = 0; b < n; b++) {
    const dc_table *dc = e->block[b].dc;
    size_t index = r.bits >> (64 - DC_BITS);
    unsigned length = dc->entry[index].length, size = dc->entry[index].size;
    refill(&r);
    if (__builtin_expect(length == 0, 0)) {
      symbol s = cedar_huffman_dc_symbol(&dc->book, r.bits);
      if (s.length == 0) return 0;
      length = s.length, size = s.size;
    }
    unsigned value = *e->block[b].previous += value_of(r.bits, length, size);
    consume(&r, length);
    if (keep) blocks[b][0][0] = (JCOEF)value;
    if (!read_ac(&r, e->block[b].ac, keep ? blocks[b][0] : NULL, keep)) return 0;
  }
  e->reader = r;
  return (r.next - e->plain_end) * 8 <= (ptrdiff_t)r.count;
}

// unstuff copies the input up to the next marker to e->plain, and reports whether it was regular.
static int unstuff(entropy *e) {
  const uint8_t *in = e->input, *end = e->input_end;
  uint8_t *out = e->plain;
  for (e->marker = 0; in < end && !e->marker;) {
    const uint8_t *stop = memchr(in, 0xff, end - in);
    if (!stop) stop = end;
    memcpy(out, in, stop - in);
    out += stop - in;
    for (in = stop; in < end && *in == 0xff;) in++;
    if (in == end || (e->marker = *in++)) break;
    if (in - stop > 2) return 0;
    *out++ = 0xff;
  }
  e->input = in;
  e->plain_end = out;
  return 1;
}

// next_wanted returns how many MCUs come before the next one that is wanted.
static uint64_t next_wanted(const entropy *e, unsigned per_row) {
  unsigned row = e->row + (e->column >= e->end_column);
  if (row < e->first_row) row = e->first_row;
  unsigned column = row == e->row && e->column > e->first_column ? e->column : e->first_column;
  return (uint64_t)(row - e->row) * per_row + column - e->column;
}

static void begin_interval(entropy *e, j_decompress_ptr info) {
  if (e->intervals > 0 && e->marker != JPEG_RST0 + (int)((e->intervals - 1) & 7)) e->give_up(info);
  if (!unstuff(e)) e->give_up(info);
  e->intervals++;
  e->left = info->restart_interval ? info->restart_interval : UINT_MAX;
  e->unwanted = next_wanted(e, info->MCUs_per_row) >= e->left;
  memset(e->dc, 0, sizeof e->dc);
  e->reader = (bit_reader){.next = e->plain};
  refill(&e->reader);
}

// next_mcu is libjpeg's decode_mcu. It gets zeroed blocks, or none for a row that is being skipped.
INLINE boolean next_mcu(j_decompress_ptr info, JBLOCKROW *blocks) {
  entropy *e = info->client_data;
  if (e->left == 0) begin_interval(e, info);
  if (!e->unwanted) {
    int n = info->blocks_in_MCU;
    int keep = blocks && e->row >= e->first_row && e->column >= e->first_column && e->column < e->end_column;
    if (!(keep ? read_mcu(e, n, blocks, 1) : read_mcu(e, n, NULL, 0))) e->give_up(info);
  }
  e->left--;
  if (++e->column == info->MCUs_per_row) e->column = 0, e->row++;
  return TRUE;
}

static boolean next_mcu_plain(j_decompress_ptr info, JBLOCKROW *blocks) { return next_mcu(info, blocks); }

#ifdef __x86_64__
__attribute__((target("bmi,bmi2,movbe"))) static boolean next_mcu_bmi2(j_decompress_ptr info, JBLOCKROW *blocks) {
  return next_mcu(info, blocks);
}
#endif

void cedar_entropy_install(entropy *e, j_decompress_ptr info, unsigned x, unsigned y, void *workspace,
                           void (*give_up)(j_decompress_ptr)) {
  workspace_layout *w = workspace;
  for (int b = 0; b < info->blocks_in_MCU; b++) {
    int member = info->MCU_membership[b];
    int dc = info->cur_comp_info[member]->dc_tbl_no, ac = info->cur_comp_info[member]->ac_tbl_no;
    cedar_huffman_dc(&w->dc[dc], info->dc_huff_tbl_ptrs[dc]);
    cedar_huffman_ac(&w->ac[ac], info->ac_huff_tbl_ptrs[ac]);
    e->block[b].dc = &w->dc[dc];
    e->block[b].ac = &w->ac[ac];
    e->block[b].previous = &e->dc[member];
  }
  int interleaved = info->comps_in_scan > 1;
  unsigned width = DCTSIZE * (interleaved ? info->max_h_samp_factor : 1);
  unsigned height = DCTSIZE * (interleaved ? info->max_v_samp_factor : 1);
  e->first_row = (y > 0 ? y - 1 : 0) / height;  // Upsampling reads the row above.
  e->first_column = x / width;
  e->end_column = (x + info->output_width + width - 1) / width;
  e->plain = w->plain;
  e->input = info->src->next_input_byte;
  e->input_end = e->input + info->src->bytes_in_buffer;
  e->give_up = give_up;

  entropy_methods *methods = (entropy_methods *)info->entropy;
  methods->decode_mcu = next_mcu_plain;
#ifdef __x86_64__
  // Every CPU with these two has MOVBE, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) methods->decode_mcu = next_mcu_bmi2;
#endif
}
