// The vector twins of this package's Go functions, which say what each computes. One that takes a count n
// handles whole vectors only, and returns how many elements or pixels that was.
#include <stdbool.h>
#include <stdint.h>

typedef struct { float top; bool whole; } aug_levels;
typedef struct { int64_t a, b; float weight; } aug_tap;

long aug_widen(float *dst, const uint8_t *src, long n);
long aug_narrow(uint8_t *dst, const float *src, long n);
long aug_split_bytes(float *r, float *g, float *b, const uint8_t *src, long n);
long aug_join_bytes(uint8_t *dst, const float *r, const float *g, const float *b, long n);
long aug_split(float *r, float *g, float *b, const float *src, long n);
long aug_join(float *dst, const float *r, const float *g, const float *b, long n);

long aug_scale(float *x, long n, float gain, float offset, aug_levels l);
long aug_stretch(float *x, long n, float low, float width, aug_levels l);
long aug_solarize(float *x, long n, float threshold, aug_levels l);
long aug_luma(float *dst, const float *r, const float *g, const float *b, long n, aug_levels l);
long aug_saturate(float *r, float *g, float *b, long n, float gain, float rest, aug_levels l);
long aug_turn_hue(float *r, float *g, float *b, long n, float sixths);
long aug_mix(float *dst, const float *a, const float *b, long n, float weight_a, float weight_b);
long aug_sum(float *partial, const float *x, long n);
long aug_extremes(float *lows, float *highs, const float *x, long n);

// aug_convolve does all n elements, of which there must be 8 or more.
void aug_convolve(float *dst, const float *src, long n, const aug_tap *taps, long count);
long aug_soften(float *box, const float *x, long n, float amount, aug_levels l);

long aug_blend(float *dst, const float *base, const float *x, long n, float factor);
long aug_pillow_luma(float *dst, const float *r, const float *g, const float *b, long n);
long aug_shift_hue(float *r, float *g, float *b, long n, int shift);
long aug_box(uint8_t *dst, const uint8_t *src, long n, const int64_t *starts, long count, uint32_t inner, uint32_t outer);
