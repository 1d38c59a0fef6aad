#include "indexed.h"

// load refills s, which is `home` or a copy of it. Only home's `next` moves, since registers are too few for that.
INLINE void load(stream *s, volatile stream *home) {
  unsigned taken = __builtin_ctzll(s->bits);
  s->bits = (big_endian(home->next += taken >> 3) | 1) << (taken & 7);
}

INLINE void put_back(const stream *s, volatile stream *home) {
  home->bits = s->bits;
  home->place = s->place;
}

// apply has its loads before its stores, since a load may have to wait for an earlier store's address.
INLINE void apply(stream *s, const step *p) {
  unsigned length = p->length;
  size_t first = s->place + p->to_first, last = first + p->to_last;
  JCOEF first_value = p->first_value, last_value = (JCOEF)((s->bits >> (-length & 63)) + p->offset);
  s->place = last | p->skip;
  s->bits <<= length;
  s->coefficients[first - (FIRST_PLACE + 1)] = first_value;
  s->coefficients[last - (FIRST_PLACE + 1)] = last_value;
}

// take_step reports whether the tables had one.
INLINE int take_step(stream *s, const step_tables *t) {
  const step *p = &t->steps[t->after[s->place] + (s->bits >> (64 - STEP_BITS))];
  if (__builtin_expect(p->length == 0, 0)) return 0;
  apply(s, p);
  return 1;
}

// take_turns goes on until a stream is at its end, or else returns the one that needs a long step.
// It calls nothing, and names its streams, so that they stay in registers.
INLINE stream *take_turns(j_decompress_ptr info, stream *streams) {
  const step_tables *t = ((indexed *)info->client_data)->tables;
  stream a = streams[0], b = streams[1], c = streams[2];
  volatile stream *home = streams;
  int stuck = -1;
  while (stuck < 0 && a.place < home[0].end && b.place < home[1].end && c.place < home[2].end) {
    load(&a, home);
    load(&b, home + 1);
    load(&c, home + 2);
    _Pragma("GCC unroll 3") for (int n = 0; n < STEPS_PER_LOAD; n++) {
      stuck = !take_step(&a, t) ? 0 : !take_step(&b, t) ? 1 : !take_step(&c, t) ? 2 : -1;
      if (stuck >= 0) break;
    }
  }
  put_back(&a, home);
  put_back(&b, home + 1);
  put_back(&c, home + 2);
  return stuck < 0 ? NULL : streams + stuck;
}

DISPATCHED(best_take_turns, take_turns, stream *, stream *)

static unsigned least(unsigned a, unsigned b) { return a < b ? a : b; }

// seek points e->data at the bytes from a mark to the next, and returns the mark.
static mark seek(indexed *e, j_decompress_ptr info, size_t number) {
  mark m = read_mark(e->index, number);
  size_t size = e->scan_end - e->scan, from = m.position / 8, to = size;
  if (number + 1 < (size_t)e->grid.per_row * info->MCU_rows_in_scan) to = end_before(read_mark(e->index, number + 1).position);
  if (to > from + longest_span(info, e->grid)) to = from + longest_span(info, e->grid);
  if (to > size) to = size;
  if (from > to) from = to;
  e->data.input = e->scan + from;
  e->data.input_end = e->scan + to;
  return m;
}

static void start_span(indexed *e, j_decompress_ptr info, int i) {
  cursor *at = &e->at;
  unsigned spacing = e->grid.spacing, restart = info->restart_interval;
  mark from = {0};  // as after a restart, where the last span has left e->data
  if (at->column % spacing == 0) from = seek(e, info, (size_t)at->row * e->grid.per_row + at->column / spacing);

  span *p = &e->spans[e->started++ % SPANS];
  p->done = 0;
  p->column = at->column;
  p->mcus = least(spacing - at->column % spacing, at->end_column - at->column);
  if (restart) p->mcus = least(p->mcus, restart - (at->row * info->MCUs_per_row + at->column) % restart);
  memcpy(p->dc, from.dc, sizeof p->dc);
  e->data.plain = p->plain;
  cedar_next_stretch(&e->data);
  e->streams[i] = (stream){1 << from.position % 8, p->plain, FIRST_PLACE, FIRST_PLACE + p->mcus * info->blocks_in_MCU * DCTSIZE2, (JCOEF *)p->blocks};
  e->reading[i] = p;
  e->busy[i] = 1;

  at->column += p->mcus;
  if (at->column == at->end_column) {
    at->column = at->first_column - at->first_column % spacing;
    at->row++;
  }
}

// read_on finishes at least one span.
static void read_on(indexed *e, j_decompress_ptr info) {
  int busy = 0;
  for (int i = 0; i < STREAMS; i++) {
    if (!e->busy[i] && e->at.row < e->at.end_row && e->started - e->finished < SPANS) start_span(e, info, i);
    if (e->busy[i]) busy = i;
  }
  // A free stream repeats another's work, which changes nothing and saves a loop for each number of streams.
  for (int i = 0; i < STREAMS; i++) {
    if (e->busy[i]) continue;
    e->streams[i] = e->streams[busy];
    e->reading[i] = e->reading[busy];
  }
  for (stream *s; (s = e->run(info, e->streams));) {
    load(s, s);
    step one = cedar_long_step(e->tables, s->place, s->bits);
    apply(s, &one);
  }
  for (int i = 0; i < STREAMS; i++) e->reading[i]->done |= e->streams[i].place >= e->streams[i].end;
  for (int i = 0; i < STREAMS; i++) e->busy[i] &= !e->reading[i]->done;
}

// transform_span writes a span's samples to row `down` of the MCU rows in `planes`, and zeroes its blocks.
static void transform_span(const indexed *e, j_decompress_ptr info, const span *p, JSAMPIMAGE planes, unsigned down) {
  const unsigned per_mcu = info->blocks_in_MCU, end = p->column + p->mcus;
  const unsigned start = p->column < e->at.first_column ? least(e->at.first_column, end) : p->column;
  JBLOCK *first = p->blocks, *const last = p->blocks + p->mcus * per_mcu;
  for (int member = 0; member < info->comps_in_scan; member++) {
    const transform *t = &e->transforms[member];
    const jpeg_component_info *c = t->component;
    int dc = p->dc[member];
    for (JBLOCK *mcu = first; mcu < last; mcu += per_mcu)
      for (int b = 0; b < c->MCU_blocks; b++) mcu[b][0] = (JCOEF)(dc += mcu[b][0]);

    for (int y = 0; y < c->MCU_height; y++, first += c->MCU_width) {
      JSAMPARRAY rows = planes[c->component_index] + (down + y) * t->size;
      unsigned column = (start - e->at.first_column) * c->MCU_sample_width;
      JCOEF *waiting = NULL;
      for (unsigned mcu = start; mcu < end; mcu++)
        for (int x = 0; x < c->MCU_width; x++) {
          JCOEF *block = first[(mcu - p->column) * per_mcu + x];
          if (mcu + 1 == info->MCUs_per_row && x >= c->last_col_width) {
            zero_block(block);  // It lies beyond the image's edge.
          } else if (!waiting) {
            waiting = block;
          } else {
            cedar_transform_pair(t, info, waiting, block, rows, column);
            column += 2 * t->size;
            waiting = NULL;
          }
        }
      if (waiting) cedar_transform_pair(t, info, waiting, waiting, rows, column);
    }
  }
  memset(p->blocks, 0, (start - p->column) * per_mcu * sizeof(JBLOCK));
  for (JBLOCK *spare = last; spare < last + SPARE_BLOCKS; spare++) zero_block(*spare);
}

// next_rows is libjpeg's decompress_data. It leaves rows that are not wanted as they are.
static int next_rows(j_decompress_ptr info, JSAMPIMAGE planes) {
  indexed *e = info->client_data;
  unsigned rows = info->comps_in_scan > 1 ? 1 : info->max_v_samp_factor;
  for (unsigned down = 0; down < rows; down++) {
    unsigned row = info->output_iMCU_row * rows + down;
    if (row < e->at.first_row || row >= e->at.end_row) continue;
    if (e->started == 0) e->at.row = row;
    for (unsigned column = 0; column < e->at.end_column; e->finished++) {
      span *oldest = &e->spans[e->finished % SPANS];
      while (e->started == e->finished || !oldest->done) read_on(e, info);
      transform_span(e, info, oldest, planes, down);
      column = oldest->column + oldest->mcus;
    }
  }
  info->output_iMCU_row++;
  return ++info->input_iMCU_row < info->total_iMCU_rows ? JPEG_ROW_COMPLETED : JPEG_SCAN_COMPLETED;
}

static boolean skip_mcu(j_decompress_ptr info, JBLOCKROW *blocks) { return TRUE; }

int cedar_indexed_scan(indexed *e, j_decompress_ptr info, cursor wanted, const uint8_t *index, size_t marks, workspace *w) {
  grid g = grid_of(info, marks);
  if (g.spacing == 0) return 0;
  e->grid = g;
  e->at = wanted;
  e->at.column = wanted.first_column - wanted.first_column % g.spacing;
  e->index = index;
  e->scan = info->src->next_input_byte;
  e->scan_end = e->scan + info->src->bytes_in_buffer;
  e->tables = &w->steps;
  e->run = best_take_turns();
  cedar_step_tables(&w->steps, info, g.spacing * info->blocks_in_MCU);
  for (int member = 0; member < info->comps_in_scan; member++) cedar_transform_start(&e->transforms[member], info, info->cur_comp_info[member]);
  size_t blocks = g.spacing * info->blocks_in_MCU + SPARE_BLOCKS;
  JBLOCKARRAY rows = info->mem->alloc_barray((j_common_ptr)info, JPOOL_IMAGE, blocks, SPANS);
  uint8_t *plain = info->mem->alloc_large((j_common_ptr)info, JPOOL_IMAGE, SPANS * blocks * BLOCK_BYTES);
  for (int i = 0; i < SPANS; i++) {
    e->spans[i].blocks = memset(rows[i], 0, blocks * sizeof(JBLOCK));
    e->spans[i].plain = plain + i * blocks * BLOCK_BYTES;
  }
  take_over(info, skip_mcu);
  take_over_rows(info, next_rows);
  return 1;
}
