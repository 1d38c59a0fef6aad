#include "huffman.h"

int cedar_huffman_load(codebook *book, const JHUFF_TBL *code) {
  if (book->built && !memcmp(book->counts, code->bits, 17) && !memcmp(book->values, code->huffval, 256)) return 0;
  memcpy(book->counts, code->bits, 17);
  memcpy(book->values, code->huffval, 256);
  book->built = 1;
  for (int length = 1, next = 0, place = 0; length <= 16; length++, next <<= 1) {
    book->offset[length] = place - next;
    place += book->counts[length];
    next += book->counts[length];
    book->limit[length] = (uint32_t)next << (16 - length);
  }
  return 1;
}

symbol cedar_huffman_short_symbol(const codebook *book, uint64_t bits) {
  int value = 0, length = find_code(book, bits, SHORT_BITS + 1, &value);
  return short_symbol(length, value);
}

symbol cedar_huffman_ac_symbol(const codebook *book, uint64_t bits) {
  int value = 0, length = find_code(book, bits, AC_BITS + 1, &value);
  return ac_symbol(length, value);
}

void cedar_huffman_short(short_table *t, const JHUFF_TBL *code) {
  if (!cedar_huffman_load(&t->book, code)) return;
  memset(t->entry, 0, sizeof t->entry);
  for (int length = 1, place = 0, at = 0; length <= SHORT_BITS; length++)
    for (int i = 0; i < code->bits[length]; i++, place++)
      for (int end = at + (1 << (SHORT_BITS - length)); at < end; at++) t->entry[at].s = short_symbol(length, code->huffval[place]);
}

static void fill(ac_table *t, int at, int n, int length, int advance, struct ac_detail detail) {
  for (int i = at; i < at + n; i++) {
    t->length[i] = length;
    t->advance[i] = advance;
    t->detail[i] = detail;
  }
}

// fill_code fills the entries, from `at` on, whose index is the code of `first` and any `rest` bits.
static void fill_code(ac_table *t, const JHUFF_TBL *code, int at, int rest, symbol first) {
  int spare = rest - first.size, done = 0;
  if (spare < 0 || first.advance == END_OF_BLOCK) spare = 0;
  for (int length = 1, place = 0; length <= spare; length++)
    for (int i = 0; i < code->bits[length]; i++, done += 1 << (spare - length)) {
      symbol last = ac_symbol(length, code->huffval[place++]);
      fill(t, at + done, 1 << (spare - length), first.length + last.length, first.advance + last.advance,
           (struct ac_detail){first, last.size});
    }
  fill(t, at + done, (1 << spare) - done, first.length, first.advance, (struct ac_detail){first, first.size});
  // The same follows each value of the first symbol.
  for (int n = 1 << spare; n < 1 << rest; n *= 2) {
    memcpy(t->length + at + n, t->length + at, n);
    memcpy(t->advance + at + n, t->advance + at, n);
    memcpy(t->detail + at + n, t->detail + at, n * sizeof t->detail[0]);
  }
}

void cedar_huffman_ac(ac_table *t, const JHUFF_TBL *code) {
  if (!cedar_huffman_load(&t->book, code)) return;
  int at = 0;
  for (int length = 1, place = 0; length <= AC_BITS; length++)
    for (int i = 0; i < code->bits[length]; i++, at += 1 << (AC_BITS - length))
      fill_code(t, code, at, AC_BITS - length, ac_symbol(length, code->huffval[place++]));
  memset(t->advance + at, LONG_CODE, (1 << AC_BITS) - at);
}
