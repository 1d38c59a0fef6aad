#include "bits.h"

const uint8_t cedar_natural[64] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

int cedar_next_stretch(stretch *s) {
  const uint8_t *in = s->input, *end = s->input_end;
  uint8_t *out = s->plain;
  for (s->marker = 0; in < end && !s->marker;) {
    const uint8_t *stop = memchr(in, 0xff, end - in);
    if (!stop) stop = end;
    memcpy(out, in, stop - in);
    out += stop - in;
    for (in = stop; in < end && *in == 0xff;) in++;
    if (in == end || (s->marker = *in++)) break;
    if (in - stop > 2) return 0;
    *out++ = 0xff;
  }
  s->input = in;
  s->plain_end = out;
  s->reader = (bit_reader){.next = s->plain};
  refill(&s->reader);
  return 1;
}
