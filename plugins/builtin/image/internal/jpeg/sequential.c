#include "sequential.h"

#include <limits.h>

// read_ac reads a block's AC coefficients, into block if `keep`. It reports whether all codes were valid, and no run
// led past the block's end. Symbols without a value store a 0, at a place that no earlier symbol has reached.
INLINE int read_ac(bit_reader *r, const ac_table *t, JCOEF *block, int keep) {
  enum { LAST = DCTSIZE2 - 1 };
  for (size_t k = 0;;) {
    size_t index = r->bits >> (64 - AC_BITS), end = k + t->advance[index];
    unsigned length = t->length[index];
    const struct ac_detail *detail = &t->detail[index];
    refill(r);
    if (__builtin_expect(end < LAST, 1)) {
      if (keep) {
        block[cedar_natural[k + detail->first.advance]] = value_of(r->bits, detail->first.length, detail->first.size);
        block[cedar_natural[end]] = value_of(r->bits, length, detail->last_size);
      }
      consume(r, length);
      k = end;
      continue;
    }
    if (__builtin_expect(end - k == LONG_CODE, 0)) {
      symbol s = cedar_huffman_ac_symbol(&t->book, r->bits);
      if (s.length == 0) return 0;
      k += s.advance;
      if (keep) block[cedar_natural[k < LAST ? k : LAST]] = value_of(r->bits, s.length, s.size);
      consume(r, s.length);
      if (k >= LAST) return k == LAST || s.advance == END_OF_BLOCK;
      refill(r);
      continue;
    }
    // The block ends here. If it does at the first symbol, the second is the next block's bits.
    size_t start = k;
    k += detail->first.advance;
    unsigned first_length = detail->first.length, first_size = detail->first.size, size = detail->last_size;
    unsigned alone = -(unsigned)(k >= LAST);
    length ^= (length ^ first_length) & alone;
    if (keep) {
      block[cedar_natural[k < LAST ? k : LAST]] = value_of(r->bits, first_length, first_size);
      block[LAST] = value_of(r->bits, length, size ^ ((size ^ first_size) & alone));
    }
    consume(r, length);
    end = k >= LAST ? k : end;
    return (end == LAST) | (end - start >= END_OF_BLOCK);
  }
}

// read_mcu reads one MCU, and reports whether it was valid and lay within the interval.
INLINE int read_mcu(sequential *e, int n, JBLOCKROW *blocks, int keep) {
  bit_reader r = e->data.reader;
  for (int b = 0; b < n; b++) {
    symbol s = next_symbol(&r, e->block[b].dc);
    if (s.length == 0) return 0;
    unsigned value = *e->block[b].previous += value_of(r.bits, s.length, s.size);
    consume(&r, s.length);
    if (keep) blocks[b][0][0] = (JCOEF)value;
    if (!(keep && !e->block[b].one_pixel ? read_ac(&r, e->block[b].ac, blocks[b][0], 1) : read_ac(&r, e->block[b].ac, NULL, 0))) return 0;
  }
  e->data.reader = r;
  return !overran(&e->data, &r);
}

// next_wanted returns how many MCUs come before the next one that is wanted.
static uint64_t next_wanted(const cursor *c, unsigned per_row) {
  unsigned row = c->row + (c->column >= c->end_column);
  if (row < c->first_row) row = c->first_row;
  unsigned column = row == c->row && c->column > c->first_column ? c->column : c->first_column;
  return (uint64_t)(row - c->row) * per_row + column - c->column;
}

// end_span returns the reader's position in the scan. It gives up the index if that is too far from the last mark.
static size_t end_span(sequential *e, j_decompress_ptr info) {
  indexer *m = &e->indexer;
  size_t bit = (e->data.reader.next - e->data.plain) * 8 - e->data.reader.count;
  const uint8_t *byte = e->data.plain + bit / 8;
  for (; (m->counted = memchr(m->counted, 0xff, byte - m->counted)); m->counted++) m->offset++;
  m->counted = byte;
  size_t position = m->offset * 8 + bit;
  if (end_before(position) - m->last > longest_span(info, m->grid)) m->index = NULL;
  m->last = position / 8;
  return position;
}

static void add_mark(sequential *e, j_decompress_ptr info) {
  indexer *m = &e->indexer;
  mark here = {end_span(e, info), {e->dc[0], e->dc[1], e->dc[2]}};
  if (m->index && !write_mark(m->index, m->marks++, here)) m->index = NULL;
  m->column += m->grid.spacing;
  if (m->column >= info->MCUs_per_row) m->column = 0;
}

static void begin_interval(sequential *e, j_decompress_ptr info) {
  if (e->intervals > 0 && e->data.marker != JPEG_RST0 + (int)((e->intervals - 1) & 7)) e->give_up(info);
  e->indexer.offset = e->data.input - info->src->next_input_byte;
  e->indexer.counted = e->data.plain;
  if (!cedar_next_stretch(&e->data)) e->give_up(info);
  e->intervals++;
  e->left = info->restart_interval ? info->restart_interval : UINT_MAX;
  e->unwanted = !e->indexer.index && next_wanted(&e->at, info->MCUs_per_row) >= e->left;
  memset(e->dc, 0, sizeof e->dc);
}

// next_mcu is libjpeg's decode_mcu. It gets zeroed blocks, or none for a row that is being skipped.
INLINE boolean next_mcu(j_decompress_ptr info, JBLOCKROW *blocks) {
  sequential *e = info->client_data;
  if (e->left == 0) begin_interval(e, info);
  if (e->indexer.index && e->at.column == e->indexer.column) add_mark(e, info);
  if (!e->unwanted) {
    int n = info->blocks_in_MCU;
    int keep = blocks && is_wanted(&e->at);
    if (!(keep ? read_mcu(e, n, blocks, 1) : read_mcu(e, n, NULL, 0))) e->give_up(info);
  }
  e->left--;
  advance(&e->at, info);
  return TRUE;
}

DISPATCHED(best_next_mcu, next_mcu, boolean, JBLOCKROW *)

void cedar_sequential_scan(sequential *e, j_decompress_ptr info, cursor wanted, workspace *w, void (*give_up)(j_decompress_ptr)) {
  for (int b = 0; b < info->blocks_in_MCU; b++) {
    int member = info->MCU_membership[b];
    int dc = info->cur_comp_info[member]->dc_tbl_no, ac = info->cur_comp_info[member]->ac_tbl_no;
    cedar_huffman_short(&w->dc[dc], info->dc_huff_tbl_ptrs[dc]);
    cedar_huffman_ac(&w->ac[ac], info->ac_huff_tbl_ptrs[ac]);
    e->block[b].dc = &w->dc[dc];
    e->block[b].ac = &w->ac[ac];
    e->block[b].previous = &e->dc[member];
    // libjpeg reduces subsampled components less than the others.
    const jpeg_component_info *c = info->cur_comp_info[member];
    e->block[b].one_pixel = info->scale_denom == DCTSIZE && (c->h_samp_factor == info->max_h_samp_factor || c->v_samp_factor == info->max_v_samp_factor);
  }
  e->at = wanted;
  e->data.plain = w->plain;
  e->data.input = info->src->next_input_byte;
  e->data.input_end = e->data.input + info->src->bytes_in_buffer;
  e->give_up = give_up;
  take_over(info, best_next_mcu());
}

void cedar_sequential_begin_index(sequential *e, j_decompress_ptr info, uint8_t *index, size_t most) {
  enum { CLOSEST_SPACING = 4 };
  size_t plenty = (size_t)(info->MCUs_per_row + CLOSEST_SPACING - 1) / CLOSEST_SPACING * info->MCU_rows_in_scan;
  grid g = grid_of(info, most < plenty ? most : plenty);
  if (g.spacing > 0) e->indexer = (indexer){.index = index, .grid = g};
}

size_t cedar_sequential_end_index(sequential *e, j_decompress_ptr info) {
  __auto_type read = best_next_mcu();
  while (e->indexer.index && e->at.row < info->MCU_rows_in_scan) read(info, NULL);
  if (e->indexer.index) end_span(e, info);
  return e->indexer.index ? e->indexer.marks : 0;
}
