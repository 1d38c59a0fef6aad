#include "steps.h"

enum {
  LAST = DCTSIZE2 - 1,
  // Only a symbol that advances so little is paired with the next. It then cannot end its block, except from the last few places.
  PAIRED_ADVANCE = 4,
  TABLE_SIZE = 1 << STEP_BITS,
};

// lone_step is the step of a symbol with this code, and this first bit of its value. An end of block stores a 0 at the next place.
INLINE step lone_step(symbol s, unsigned code, int positive) {
  if (s.advance == END_OF_BLOCK) return (step){.length = s.length, .to_first = 1, .skip = LAST, .offset = -code};
  unsigned lowest = positive ? 0 : (1u << s.size) - 1;
  return (step){.length = s.length, .to_first = s.advance, .offset = -(code << s.size) - lowest};
}

// fill_lone fills a table with steps of one symbol, and `shown` with how many bits of the index decide each: its code and its sign.
INLINE void fill_lone(step *table, uint8_t *shown, const codebook *book, symbol (*symbol_of)(int, int)) {
  memset(table, 0, TABLE_SIZE * sizeof *table);
  memset(shown, STEP_BITS, TABLE_SIZE);
  for (int length = 1, place = 0, code = 0; length <= STEP_BITS; length++, code <<= 1)
    for (int i = 0; i < book->counts[length]; i++, code++) {
      symbol s = symbol_of(length, book->values[place++]);
      int n = TABLE_SIZE >> length, bits = length + (s.size > 0);
      if (s.length > LONGEST_STEP || bits > STEP_BITS) continue;
      step negative = lone_step(s, code, 0), positive = lone_step(s, code, 1), *to = table + code * n;
      for (int j = 0; j < n / 2; j++) memcpy(to + j, &negative, sizeof *to);
      for (int j = n / 2; j < n; j++) memcpy(to + j, &positive, sizeof *to);
      memset(shown + code * n, bits, n);
    }
}

// pair_up adds a second symbol, from `lone`, to each step of a table whose index has room for one.
static void pair_up(step *table, const step *lone, const uint8_t *shown) {
  for (unsigned index = 0; index < TABLE_SIZE;) {
    step first = table[index];
    if (first.length == 0 || first.length >= STEP_BITS) {
      index++;
      continue;
    }
    unsigned spare = STEP_BITS - first.length, bits = index >> spare;
    step *to = table + index;
    index += 1 << spare;
    if (first.to_first > PAIRED_ADVANCE || first.skip) continue;
    for (unsigned rest = 0; rest < TABLE_SIZE; rest += 1 << first.length, to++) {
      step last = lone[rest];
      if (shown[rest] > spare || first.length + last.length > LONGEST_STEP) continue;
      *to = (step){first.length + last.length, first.to_first, last.to_first, last.skip,
                   (int16_t)(bits + first.offset), last.offset - (bits << last.length)};
    }
  }
}

static void fill_steps(step *tables, const codebook *dc, const codebook *ac) {
  step *start = tables + START_TABLE * TABLE_SIZE, *middle = tables + MIDDLE_TABLE * TABLE_SIZE, *end = tables + END_TABLE * TABLE_SIZE;
  uint8_t shown[TABLE_SIZE];
  fill_lone(start, shown, dc, short_symbol);
  fill_lone(end, shown, ac, ac_symbol);
  memcpy(middle, end, TABLE_SIZE * sizeof *end);
  pair_up(middle, end, shown);
}

// tables_of returns where the tables of a scan's member start. Members that have the same codes share them.
static unsigned tables_of(step_tables *t, j_decompress_ptr info, int member) {
  const jpeg_component_info *c = info->cur_comp_info[member];
  int owner = 0;
  while (info->cur_comp_info[owner]->dc_tbl_no != c->dc_tbl_no || info->cur_comp_info[owner]->ac_tbl_no != c->ac_tbl_no) owner++;
  unsigned first = owner * TABLES_PER_COMPONENT * TABLE_SIZE;
  int new_dc = cedar_huffman_load(&t->books[owner].dc, info->dc_huff_tbl_ptrs[c->dc_tbl_no]);
  int new_ac = cedar_huffman_load(&t->books[owner].ac, info->ac_huff_tbl_ptrs[c->ac_tbl_no]);
  if (new_dc || new_ac) fill_steps(t->steps + first, &t->books[owner].dc, &t->books[owner].ac);
  return first;
}

void cedar_step_tables(step_tables *t, j_decompress_ptr info, unsigned blocks) {
  uint16_t *after = t->after + FIRST_PLACE;
  for (int b = 0; b < info->blocks_in_MCU; b++) {
    unsigned first = tables_of(t, info, info->MCU_membership[b]);
    *after++ = first + START_TABLE * TABLE_SIZE;
    for (int k = 0; k < LAST; k++) *after++ = first + (k + PAIRED_ADVANCE < LAST ? MIDDLE_TABLE : END_TABLE) * TABLE_SIZE;
  }
  for (unsigned b = info->blocks_in_MCU; b <= blocks + SPARE_BLOCKS; b++, after += DCTSIZE2)
    memcpy(after, after - info->blocks_in_MCU * DCTSIZE2, DCTSIZE2 * sizeof *after);
}

step cedar_long_step(const step_tables *t, size_t place, uint64_t bits) {
  unsigned table = t->after[place] / TABLE_SIZE, owner = table / TABLES_PER_COMPONENT;
  int dc = table % TABLES_PER_COMPONENT == START_TABLE, value = 0;
  int length = find_code(dc ? &t->books[owner].dc : &t->books[owner].ac, bits, 1, &value);
  if (length == 0) return lone_step(ac_symbol(1, 0), 0, 0);
  return lone_step(dc ? short_symbol(length, value) : ac_symbol(length, value), bits >> (64 - length), bits << length >> 63);
}
