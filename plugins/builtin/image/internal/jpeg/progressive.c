#include "progressive.h"

#include <pthread.h>

// places_in_byte lists the set bits of each byte, lowest first.
static uint8_t places_in_byte[256][8];
static pthread_once_t places_once = PTHREAD_ONCE_INIT;

static void make_places(void) {
  for (int byte = 0; byte < 256; byte++)
    for (int bit = 0, n = 0; bit < 8; bit++)
      if (byte >> bit & 1) places_in_byte[byte][n++] = bit;
}

// list_places writes where mask has its set bits, lowest first, and returns how many there are.
INLINE unsigned list_places(uint8_t places[64], uint64_t mask) {
  unsigned n = 0;
  _Pragma("GCC unroll 8") for (uint64_t i = 0; i < 8; i++, mask >>= 8) {
    uint64_t eight;
    memcpy(&eight, places_in_byte[mask & 255], 8);
    eight += i * 0x0808080808080808;
    memcpy(places + n, &eight, 8);
    n += __builtin_popcount(mask & 255);
  }
  return n;
}

// append adds the next n bits to the low end of `to`.
INLINE uint64_t append(uint64_t to, bit_reader *r, unsigned n) {
  // So many are always there after a symbol, and leave enough for the next lookup.
  enum { STEP = 56 - 17 - SHORT_BITS };
  for (;; refill(r)) {
    unsigned now = __builtin_expect(n > STEP, 0) ? STEP : n;
    to = to << now | r->bits >> 1 >> (63 - now);
    consume(r, now);
    if (__builtin_expect((n -= now) == 0, 1)) return to;
  }
}

// empty_run reads how many blocks, this one included, have no more new coefficients.
INLINE unsigned empty_run(bit_reader *r, symbol s) {
  consume(r, s.length);
  return append(1, r, s.advance - 1);
}

// first_pass reads a block's first bits, into block unless it is null. It reports whether they were regular.
INLINE int first_pass(progressive *p, j_decompress_ptr info, bit_reader *r, JCOEF *block) {
  const unsigned last = info->Se, shift = info->Al;
  uint64_t nonzero = *p->mask;
  for (unsigned k = info->Ss - 1; k < last;) {
    symbol s = next_symbol(r, &p->workspace->progressive);
    if (s.length == 0) return 0;
    if (ends_block(s)) {
      p->empty = empty_run(r, s) - 1;
      break;
    }
    if ((k += s.advance) > last || s.size + shift > 15) return 0;
    nonzero |= (uint64_t)(s.size != 0) << k;
    if (block && s.size) block[cedar_natural[k]] = value_of(r->bits, s.length, s.size) * (1 << shift);
    consume(r, s.length);
  }
  *p->mask = nonzero;
  return 1;
}

// correct gives each coefficient in `old` its next bit. The lowest bit of corrections is the last one's.
INLINE void correct(JCOEF *block, uint64_t old, uint64_t corrections, int bit) {
  uint8_t places[64];
  unsigned last = list_places(places, old) - 1;
  for (; corrections; corrections &= corrections - 1) {
    JCOEF *c = &block[cedar_natural[places[last - __builtin_ctzll(corrections)]]];
    int step = bit & ~*c, sign = *c >> 15;
    *c += (step ^ sign) - sign;
  }
}

// refining_pass reads one more bit of a block. A symbol's run counts only zeros; each other
// coefficient on the way has a correction bit, which follows the symbol.
INLINE int refining_pass(progressive *p, j_decompress_ptr info, bit_reader *r, JCOEF *block) {
  const uint64_t band = ~0ull << info->Ss & ~0ull >> (63 - info->Se), old = *p->mask & band;
  const unsigned last = info->Se, bit = 1 << info->Al;
  uint64_t corrections = 0, fresh = 0;
  unsigned k = info->Ss - 1;
  if (p->empty > 0) {
    p->empty--;
  } else {
    uint8_t zeros[64];
    for (unsigned count = list_places(zeros, band & ~old), passed = 0; k < last;) {
      symbol s = next_symbol(r, &p->workspace->progressive);
      if (s.length == 0 || s.size > 1) return 0;
      if (ends_block(s)) {
        p->empty = empty_run(r, s) - 1;
        break;
      }
      if ((passed += s.advance) > count) return 0;
      unsigned place = zeros[passed - 1];
      fresh |= (uint64_t)s.size << place;
      if (block) block[cedar_natural[place]] = value_of(r->bits, s.length, s.size) * (int)bit;
      consume(r, s.length);
      corrections = append(corrections, r, place - k - s.advance);
      k = place;
    }
  }
  refill(r);
  corrections = append(corrections, r, __builtin_popcountll(old >> k >> 1));
  if (block && corrections) correct(block, old, corrections, bit);
  *p->mask |= fresh;
  return 1;
}

// next_block is libjpeg's decode_mcu. In these scans an MCU is one block.
INLINE boolean next_block(j_decompress_ptr info, JBLOCKROW *blocks) {
  progressive *p = info->client_data;
  if (p->at.row >= p->at.end_row) return TRUE;
  if (info->Ah == 0 && p->empty > 0) {
    p->empty--;
  } else {
    bit_reader r = p->data.reader;
    int regular;
    if (is_wanted(&p->at))
      regular = info->Ah ? refining_pass(p, info, &r, blocks[0][0]) : first_pass(p, info, &r, blocks[0][0]);
    else
      regular = info->Ah ? refining_pass(p, info, &r, NULL) : first_pass(p, info, &r, NULL);
    if (!regular || overran(&p->data, &r)) p->give_up(info);
    p->data.reader = r;
  }
  p->mask++;
  advance(&p->at, info);
  return TRUE;
}

DISPATCHED(best_next_block, next_block, boolean, JBLOCKROW *)

// block_at returns the block that holds a pixel, in a component that has `have` samples to the finest one's `most`.
static unsigned block_at(int pixel, int have, int most) { return pixel < 0 ? 0 : pixel * have / (most * DCTSIZE); }

void cedar_progressive_scan(progressive *p, j_decompress_ptr info) {
  if (info->Ss == 0) return;
  pthread_once(&places_once, make_places);
  p->data = (stretch){.plain = p->workspace->plain, .input = info->src->next_input_byte};
  p->data.input_end = p->data.input + info->src->bytes_in_buffer;
  if (info->restart_interval || !cedar_next_stretch(&p->data)) p->give_up(info);
  info->src->next_input_byte = p->data.input - (p->data.marker ? 2 : 0);
  info->src->bytes_in_buffer = p->data.input_end - info->src->next_input_byte;

  const jpeg_component_info *c = info->cur_comp_info[0];
  uint64_t **masks = &p->nonzero[c->component_index];
  if (!*masks) {
    size_t size = sizeof **masks * info->MCUs_per_row * info->MCU_rows_in_scan;
    *masks = memset(info->mem->alloc_large((j_common_ptr)info, JPOOL_IMAGE, size), 0, size);
  }
  p->mask = *masks;
  p->empty = 0;
  int across = info->max_h_samp_factor, down = info->max_v_samp_factor;  // also how far upsampling reaches
  p->at = (cursor){
      .first_column = block_at(p->left - across, c->h_samp_factor, across),
      .end_column = block_at(p->right + across - 1, c->h_samp_factor, across) + 1,
      .first_row = block_at(p->top - down, c->v_samp_factor, down),
      .end_row = block_at(p->bottom + down - 1, c->v_samp_factor, down) + 1,
  };
  cedar_huffman_short(&p->workspace->progressive, info->ac_huff_tbl_ptrs[c->ac_tbl_no]);
  take_over(info, best_next_block());
}
