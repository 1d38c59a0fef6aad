#include "avx2.h"

// unit returns x / 255, correctly rounded for every byte x, without a division. The first product is exact.
INLINE __m256 unit(__m256i bytes) {
  __m256 x = _mm256_cvtepi32_ps(bytes);
  return _mm256_add_ps(_mm256_mul_ps(x, _mm256_set1_ps(0x1.01p-8f)), _mm256_mul_ps(x, _mm256_set1_ps(1.0 / 255 - 0x1.01p-8)));
}

// load_rgb8 gives each channel of eight pixels, in 32-bit elements. It reads exactly their 24 bytes.
INLINE void load_rgb8(__m256i channel[3], const uint8_t *src) {
#define EVERY_THIRD(a) a, -1, -1, -1, a + 3, -1, -1, -1, a + 6, -1, -1, -1, a + 9, -1, -1, -1
  __m256i v = load_lanes(src, src + 8);
  UNROLLED for (int c = 0; c < 3; c++) channel[c] = _mm256_shuffle_epi8(v, _mm256_setr_epi8(EVERY_THIRD(c), EVERY_THIRD(c + 4)));
}

INLINE void load_rgb32(__m256 channel[3], const uint8_t *src) {
  __m256 a = load_float_lanes(src, src + 48), b = load_float_lanes(src + 16, src + 64), c = load_float_lanes(src + 32, src + 80);
  __m256 rg = _mm256_shuffle_ps(b, c, _MM_SHUFFLE(2, 1, 3, 2)), gb = _mm256_shuffle_ps(a, b, _MM_SHUFFLE(1, 0, 2, 1));
  channel[0] = _mm256_shuffle_ps(a, rg, _MM_SHUFFLE(2, 0, 3, 0));
  channel[1] = _mm256_shuffle_ps(gb, rg, _MM_SHUFFLE(3, 1, 2, 0));
  channel[2] = _mm256_shuffle_ps(gb, c, _MM_SHUFFLE(3, 0, 3, 1));
}

// to_float takes 24 elements at a time: eight pixels to split, or a whole number of pixels of any format.
INLINE void to_float(float *dst, const uint8_t *src, size_t elements, int channels, const float *norm, size_t plane,
                     int from_float, int normalize, int split) {
  __m256 mean[3], std[3], v[3];
  for (int i = 0; normalize && i < 24; i++) {
    int c = split ? i / 8 : i % channels;
    mean[i / 8][i % 8] = norm[c], std[i / 8][i % 8] = norm[4 + c];
  }
  for (; elements > 0; elements -= 24, src += from_float ? 96 : 24, dst += split ? 8 : 24) {
    __m256i bytes[3];
    if (split && from_float) load_rgb32(v, src);
    if (split && !from_float) load_rgb8(bytes, src);
    UNROLLED for (int i = 0; i < 3; i++) {
      if (!from_float) v[i] = unit(split ? bytes[i] : _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(src + 8 * i))));
      if (from_float && !split) v[i] = load_floats(src + 32 * i);
      if (normalize) v[i] = _mm256_div_ps(_mm256_sub_ps(v[i], mean[i]), std[i]);
      store_floats(dst + i * (split ? plane : 8), v[i]);
    }
  }
}

AVX2 size_t cedar_to_float(uint8_t *dst, const uint8_t *src, size_t pixels, int channels, int from_float, const float *norm,
                           size_t plane) {
  if (plane && channels != 3) return 0;
  size_t elements = pixels * channels / 24 * 24;
  switch (!!from_float << 2 | !!norm << 1 | !!plane) {
#define CASE(n) case n: to_float((float *)dst, src, elements, channels, norm, plane, n >> 2, n >> 1 & 1, n & 1); break
    CASE(0); CASE(1); CASE(2); CASE(3); CASE(4); CASE(5); CASE(6); CASE(7);
  }
  return elements / channels;
}

AVX2 size_t cedar_split_rgb8(uint8_t *dst, const uint8_t *src, size_t pixels, size_t plane) {
#define BY_CHANNEL(a) a, a + 3, a + 6, a + 9, a + 1, a + 4, a + 7, a + 10, a + 2, a + 5, a + 8, a + 11, -1, -1, -1, -1
  size_t p = 0;
  for (; p + 8 <= pixels; p += 8) {
    __m256i v = _mm256_shuffle_epi8(load_lanes(src + 3 * p, src + 3 * p + 8), _mm256_setr_epi8(BY_CHANNEL(0), BY_CHANNEL(4)));
    v = _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    UNROLLED for (int c = 0; c < 3; c++) memcpy(dst + c * plane + p, &(int64_t){v[c]}, 8);
  }
  return p;
}

INLINE void gray8(uint8_t *dst, const uint8_t *src, int copies) {
  __m256i c[3];
  load_rgb8(c, src);
  // Green's weight of 38470 does not fit a signed word, so it is applied in halves.
  __m256i green = _mm256_madd_epi16(c[1], _mm256_set1_epi32(19235));
  __m256i rest = _mm256_add_epi32(_mm256_madd_epi16(c[0], _mm256_set1_epi32(19595)), _mm256_madd_epi16(c[2], _mm256_set1_epi32(7471)));
  __m256i sum = _mm256_add_epi32(_mm256_add_epi32(green, green), _mm256_add_epi32(rest, _mm256_set1_epi32(1 << 15)));
  __m128i luma = low_bytes(_mm256_srli_epi32(sum, 16));
  if (copies == 1) {
    _mm_storel_epi64((void *)dst, luma);
    return;
  }
  _mm_storeu_si128((void *)dst, _mm_shuffle_epi8(luma, _mm_setr_epi8(0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5)));
  _mm_storel_epi64((void *)(dst + 16), _mm_shuffle_epi8(luma, _mm_setr_epi8(5, 5, 6, 6, 6, 7, 7, 7, 0, 0, 0, 0, 0, 0, 0, 0)));
}

INLINE void gray32(uint8_t *dst, const uint8_t *src, int copies) {
  __m256 c[3];
  load_rgb32(c, src);
  __m256 luma = _mm256_add_ps(_mm256_mul_ps(c[0], _mm256_set1_ps(0.2989f)), _mm256_mul_ps(c[1], _mm256_set1_ps(0.587f)));
  luma = _mm256_add_ps(luma, _mm256_mul_ps(c[2], _mm256_set1_ps(0.114f)));
  if (copies == 1) {
    store_floats(dst, luma);
    return;
  }
  store_floats(dst, _mm256_permutevar8x32_ps(luma, _mm256_setr_epi32(0, 0, 0, 1, 1, 1, 2, 2)));
  store_floats(dst + 32, _mm256_permutevar8x32_ps(luma, _mm256_setr_epi32(2, 3, 3, 3, 4, 4, 4, 5)));
  store_floats(dst + 64, _mm256_permutevar8x32_ps(luma, _mm256_setr_epi32(5, 5, 6, 6, 6, 7, 7, 7)));
}

AVX2 size_t cedar_gray_rgb(uint8_t *dst, const uint8_t *src, size_t pixels, int is_float, int copies) {
  size_t p = 0;
  for (; is_float && p + 8 <= pixels; p += 8) gray32(dst + 4 * copies * p, src + 12 * p, copies);
  for (; !is_float && p + 8 <= pixels; p += 8) gray8(dst + copies * p, src + 3 * p, copies);
  return p;
}

// cedar_mirror reverses as many whole pixels as fit 16 bytes at a time. Later stores overwrite the rest.
AVX2 size_t cedar_mirror(uint8_t *dst, size_t dst_stride, const uint8_t *src, ptrdiff_t src_stride, int rows, size_t width,
                         int pixel_size) {
  size_t step = 16 / pixel_size * pixel_size, size = width * pixel_size, i = 0;
  uint8_t order[16] = {0};
  for (size_t b = 0; b < step; b++) order[b] = 16 - (b / pixel_size + 1) * pixel_size + b % pixel_size;
  const __m128i reverse = _mm_loadu_si128((const void *)order);
  for (; rows > 0; rows--, dst += dst_stride, src += src_stride)
    for (i = 0; i + 16 <= size; i += step)
      _mm_storeu_si128((void *)(dst + i), _mm_shuffle_epi8(_mm_loadu_si128((const void *)(src + size - 16 - i)), reverse));
  return i / pixel_size;
}

// Every CPU with AVX2 has F16C. All NaNs become one, as in the Go twin.
__attribute__((target("avx2,f16c"))) size_t cedar_round(uint8_t *dst, const uint8_t *src, size_t n, int to_bfloat) {
  const __m256 nan = _mm256_castsi256_ps(_mm256_set1_epi32(0x7fc00000));
  size_t i = 0;
  for (; i + 16 <= n; i += 16) {
    __m256 v[2];
    __m256i upper[2];
    UNROLLED for (int h = 0; h < 2; h++) {
      v[h] = load_floats(src + 4 * i + 32 * h);
      v[h] = _mm256_blendv_ps(v[h], nan, _mm256_cmp_ps(v[h], v[h], _CMP_UNORD_Q));
      __m256i bits = _mm256_castps_si256(v[h]), odd = _mm256_srli_epi32(bits, 16) & _mm256_set1_epi32(1);
      upper[h] = _mm256_srli_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, odd), _mm256_set1_epi32(0x7fff)), 16);
    }
    if (to_bfloat)
      store(dst + 2 * i, _mm256_permute4x64_epi64(_mm256_packus_epi32(upper[0], upper[1]), _MM_SHUFFLE(3, 1, 2, 0)));
    else
      store(dst + 2 * i, _mm256_set_m128i(_mm256_cvtps_ph(v[1], _MM_FROUND_TO_NEAREST_INT), _mm256_cvtps_ph(v[0], _MM_FROUND_TO_NEAREST_INT)));
  }
  return i;
}
