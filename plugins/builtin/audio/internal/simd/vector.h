// The AVX2 twins of the package's Go loops. Strides count elements.
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int32_t column;
  float weight;
} cedar_term;

void cedar_sparse(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t n, const cedar_term *terms,
                  const int32_t *ends, const int32_t *twins, size_t rows);
void cedar_subbands(float *out, float *granules, const cedar_term *terms, const int32_t *ends, const int32_t *twins,
                    const float *butterflies, int borders, int first, int end);
// It needs at least 8 rows and 8 columns.
void cedar_transpose(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t rows, size_t columns);
// It needs an n of at least 8.
void cedar_power(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t rows, size_t n);
// It stops where it would read past size, and returns how many it did.
size_t cedar_interpolate(float *dst, const float *src, size_t size, const int32_t *at, const float *share, size_t n);

// These need an n that is a multiple of 8.
void cedar_cosine32(float *dst, size_t dst_stride, const float *src, size_t src_stride, size_t n, const float *secants);
float cedar_log10(float *x, size_t n, float low);
void cedar_rescale(float *x, size_t n, float low, float shift, float scale);
