// The vector twins of the package's Go loops. Strides are in bytes, and wide asks for AVX-512.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A weight is high << 8 plus low. The horizontal pass takes a null high for zeros.
void cedar_horizontal_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                         int channels, const int32_t *start, const int16_t *high, const int16_t *low, int taps, int used,
                         int shift, bool wide);
void cedar_horizontal_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, int width,
                          int channels, const int32_t *start, const float *weights, int taps, int used);
void cedar_vertical_u8(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                       const int32_t *start, const int32_t *count, const int16_t *high, const int16_t *low, int taps,
                       const uint8_t *later, size_t gap, bool wide);
void cedar_vertical_f32(uint8_t *dst, size_t dst_stride, const uint8_t *src, size_t src_stride, int rows, size_t size,
                        const int32_t *start, const int32_t *count, const float *weights, int taps);

// These leave the last few pixels, or all of a format that they lack, and return how many they did.
size_t cedar_to_float(uint8_t *dst, const uint8_t *src, size_t pixels, int channels, int from_float, const float *norm,
                      size_t plane);
size_t cedar_round(uint8_t *dst, const uint8_t *src, size_t n, int bfloat);
size_t cedar_split_rgb8(uint8_t *dst, const uint8_t *src, size_t pixels, size_t plane);
size_t cedar_gray_rgb(uint8_t *dst, const uint8_t *src, size_t pixels, int is_float, int copies);
size_t cedar_mirror(uint8_t *dst, size_t dst_stride, const uint8_t *src, ptrdiff_t src_stride, int rows, size_t width,
                    int pixel_size);

typedef struct {
  size_t stride;
  int width, height, pixel_size;
} cedar_image;

// These do the first few of n positions, and return how many. The last two take grey or RGB pixels.
size_t cedar_locate(double *xs, double *ys, size_t n, const double *ramps, int divide);
size_t cedar_sample_nearest(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                            const double *ys, size_t n);
size_t cedar_sample_pillow(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                           const double *ys, size_t n, int cubic);
size_t cedar_sample_tensor(uint8_t *dst, const uint8_t *src, cedar_image m, const uint8_t *outside, const double *xs,
                           const double *ys, size_t n);

// cedar_walk is a position and its step, with 32 bits of fraction.
typedef struct {
  int64_t x, y, dx, dy;
} cedar_walk;

// These do n positions, which all lie inside the image. The first returns 0 if it lacks the pixel's size.
int cedar_walk_nearest(uint8_t *dst, const uint8_t *src, cedar_image m, cedar_walk w, size_t n);
void cedar_walk_rgb(uint8_t *dst, const uint8_t *src, cedar_image m, cedar_walk w, size_t n);

typedef struct {
  size_t dst_stride, strides[3], width;
  int rows, depth, halved;
  int16_t color[12];
} cedar_planes;

// The width is at least 16, and even if chroma is halved. Each row has two rows of chroma and a weight in between.
void cedar_planes_to_rgb(uint8_t *dst, const uint8_t *luma, const uint8_t *u, const uint8_t *v, cedar_planes p,
                         const int32_t *between);
