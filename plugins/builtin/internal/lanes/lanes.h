// A vector is a row of 16-byte lanes: one with NEON, two with AVX2 and four with AVX-512. A kernel moves
// bytes only within a lane, so one source serves all three. Arithmetic is written with C's operators.
//
// Compile with -std=c11, under which GCC fuses no product with a sum.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#pragma clang fp contract(off)
#endif

// A file that defines WIDE before it includes some kernels gets their AVX-512 twins, whose names end in _wide.
// Such a kernel is named by KERNEL, and starts with IF_WIDE.
#if defined __aarch64__
#include <arm_neon.h>
#define LANES 1
#define TARGET
#define EACH_LANE(...) __VA_ARGS__
#define KERNEL(name) name
#define IF_WIDE(wide, name, ...) (void)(wide)
#elif defined WIDE
#include <immintrin.h>
#define LANES 4
#define TARGET __attribute__((target("avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni")))
#define EACH_LANE(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define KERNEL(name) name##_wide
#define IF_WIDE(wide, name, ...) (void)(wide)
#define X86(name) _mm512_##name
typedef __m512i native;
#else
#include <immintrin.h>
#define LANES 2
#define TARGET __attribute__((target("avx2,f16c")))  // Every CPU with the first has the second.
#define EACH_LANE(...) __VA_ARGS__, __VA_ARGS__
#define KERNEL(name) name
#define IF_WIDE(wide, name, ...) extern __typeof__(name) name##_wide; if (wide) return name##_wide(__VA_ARGS__)
#define X86(name) _mm256_##name
typedef __m256i native;
#endif

#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")

enum { VECTOR = 16 * LANES, ELEMENTS = 4 * LANES };  // bytes, and ints or floats

typedef int8_t bytes __attribute__((vector_size(VECTOR)));
typedef int16_t words __attribute__((vector_size(VECTOR)));
typedef uint16_t unsigned_words __attribute__((vector_size(VECTOR)));
typedef int32_t ints __attribute__((vector_size(VECTOR)));
typedef uint32_t unsigned_ints __attribute__((vector_size(VECTOR)));
typedef float floats __attribute__((vector_size(VECTOR)));
typedef double doubles __attribute__((vector_size(VECTOR)));
typedef int32_t lane __attribute__((vector_size(16)));

#define LOAD(type, p) (((const struct __attribute__((packed, may_alias)) { type v; } *)(const void *)(p))->v)
#define STORE(type, p, value) (((struct __attribute__((packed, may_alias)) { type v; } *)(void *)(p))->v = (value))

// BY_LANE makes a vector of an expression, in which l is the lane's number.
#define BY_LANE(...) ({ lane part_[LANES]; UNROLLED for (int l = 0; l < LANES; l++) part_[l] = (lane)(__VA_ARGS__); join_lanes(part_); })
#define BYTES(...) ((bytes){EACH_LANE(__VA_ARGS__)})
#define CHOOSE(mask, yes, no) ({ __auto_type m_ = (mask); (__typeof__(no))((m_ & (__typeof__(m_))(yes)) | (~m_ & (__typeof__(m_))(no))); })

// Each set has these:
//
//   shuffle             the bytes of each lane at the given places, and 0 for -1
//   PICK                two floats of each lane of a, and then two of b
//   pack_ints           each lane of a and then of b, clipped to words; pack_words, to unsigned bytes
//   dot_pairs           the products of two neighbouring words, summed
//   add_pairs           adds each int's pair of values, times the pair of weights that fills their lane. The values
//                       are bytes that have been shuffled by PAIRS, or come from pair_rows
//   multiply_fractions  the products of words, rounded to drop 15 bits
//   int_per_lane        fills each lane with one int, from places that are step bytes apart
//   load_triples        ELEMENTS times three bytes, and none after them. TRIPLES says where in its lane each three lie
//   larger, smaller     b if either is a NaN, or both are zeros
#ifdef __aarch64__

INLINE ints join_lanes(const lane *part) { return part[0]; }
INLINE lane lane_of(ints v, int l) { return (void)l, v; }
INLINE ints int_per_lane(const void *p, size_t step) { return (void)step, vdupq_n_s32(LOAD(int32_t, p)); }
INLINE ints load_triples(const uint8_t *p) { return vcombine_s32(LOAD(int32x2_t, p), vdup_n_s32(LOAD(int32_t, p + 8))); }
#define TRIPLES ((ints){0, 3, 6, 9})
INLINE ints bytes_to_ints(const uint8_t *p) { return (ints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(LOAD(uint32_t, p))))); }
INLINE words bytes_to_words(const uint8_t *p) { return (words)vmovl_u8(vld1_u8(p)); }
INLINE void store_halves(void *p, floats v) { STORE(float16x4_t, p, vcvt_f16_f32(v)); }

INLINE ints shuffle(ints v, bytes places) { return (ints)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)places); }
#define PICK(a, i, j, b, k, m) ((floats){(a)[i], (a)[j], (b)[k], (b)[m]})
INLINE words pack_ints(ints a, ints b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
INLINE ints pack_words(words a, words b) { return (ints)vqmovun_high_s16(vqmovun_s16(a), b); }

INLINE ints dot_pairs(ints a, ints b) {
  return vpaddq_s32(vmull_s16(vget_low_s16((words)a), vget_low_s16((words)b)), vmull_high_s16((words)a, (words)b));
}
#define PAIRS(a, b) BYTES(a, -1, a + 1, -1, a + 2, -1, a + 3, -1, b, -1, b + 1, -1, b + 2, -1, b + 3, -1)
INLINE ints add_pairs(ints sum, ints values, ints weights) {
  return vmlal_high_laneq_s16(vmlal_laneq_s16(sum, vget_low_s16((words)values), (words)weights, 0), (words)values, (words)weights, 1);
}
INLINE void pair_rows(ints values[4], ints a, ints b) {
  uint8x16_t low = (uint8x16_t)vzip1q_s32(a, b), high = (uint8x16_t)vzip2q_s32(a, b);
  values[0] = (ints)vmovl_u8(vget_low_u8(low)), values[1] = (ints)vmovl_high_u8(low);
  values[2] = (ints)vmovl_u8(vget_low_u8(high)), values[3] = (ints)vmovl_high_u8(high);
}
INLINE words multiply_fractions(words a, words b) { return vqrdmulhq_s16(a, b); }

INLINE floats to_floats(ints v) { return vcvtq_f32_s32(v); }
INLINE ints nearest_ints(floats v) { return vcvtnq_s32_f32(v); }
INLINE floats round_floats(floats v) { return vrndnq_f32(v); }
INLINE floats floor_floats(floats v) { return vrndmq_f32(v); }
INLINE doubles floor_doubles(doubles v) { return vrndmq_f64(v); }
INLINE floats larger(floats a, floats b) { return CHOOSE(a > b, a, b); }
INLINE floats smaller(floats a, floats b) { return CHOOSE(a < b, a, b); }
INLINE doubles floats_to_doubles(const float *p) { return vcvt_f64_f32(vld1_f32(p)); }
INLINE void doubles_to_floats(float *p, doubles v) { vst1_f32(p, vcvt_f32_f64(v)); }

#else

#ifdef WIDE
INLINE ints join_lanes(const lane *part) {
  native v = _mm512_inserti32x4(_mm512_castsi128_si512((__m128i)part[0]), (__m128i)part[1], 1);
  return (ints)_mm512_inserti32x4(_mm512_inserti32x4(v, (__m128i)part[2], 2), (__m128i)part[3], 3);
}
#define EXTRACT(v, l) _mm512_extracti32x4_epi32((native)v, l)
INLINE lane lane_of(ints v, int l) { return (lane)(l == 0 ? _mm512_castsi512_si128((native)v) : l == 1 ? EXTRACT(v, 1) : l == 2 ? EXTRACT(v, 2) : EXTRACT(v, 3)); }
INLINE ints int_per_lane(const void *p, size_t step) {
  native v = _mm512_set1_epi32(LOAD(int32_t, p));
  UNROLLED for (int l = 1; l < LANES; l++) v = _mm512_mask_set1_epi32(v, 15 << 4 * l, LOAD(int32_t, (const char *)p + l * step));
  return (ints)v;
}
INLINE ints add_pairs(ints sum, ints values, ints weights) { return (ints)_mm512_dpwssd_epi32((native)sum, (native)values, (native)weights); }
#else
INLINE ints join_lanes(const lane *part) { return (ints)_mm256_inserti128_si256(_mm256_castsi128_si256((__m128i)part[0]), (__m128i)part[1], 1); }
INLINE lane lane_of(ints v, int l) { return (lane)(l ? _mm256_extracti128_si256((native)v, 1) : _mm256_castsi256_si128((native)v)); }
INLINE ints int_per_lane(const void *p, size_t step) {
  return (ints)_mm256_blend_epi32(_mm256_set1_epi32(LOAD(int32_t, p)), _mm256_set1_epi32(LOAD(int32_t, (const char *)p + step)), 0xf0);
}
INLINE ints add_pairs(ints sum, ints values, ints weights) { return sum + (ints)_mm256_madd_epi16((native)values, (native)weights); }

// No kernel that has an AVX-512 twin needs these.
INLINE ints load_triples(const uint8_t *p) { return BY_LANE(LOAD(lane, p + 8 * l)); }
#define TRIPLES ((ints){0, 3, 6, 9, 4, 7, 10, 13})
INLINE ints bytes_to_ints(const uint8_t *p) { return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)); }
INLINE words bytes_to_words(const uint8_t *p) { return (words)_mm256_cvtepu8_epi16(LOAD(__m128i, p)); }
INLINE void store_halves(void *p, floats v) { STORE(__m128i, p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)); }
INLINE words multiply_fractions(words a, words b) { return (words)_mm256_mulhrs_epi16((native)a, (native)b); }
INLINE floats to_floats(ints v) { return _mm256_cvtepi32_ps((native)v); }
INLINE ints nearest_ints(floats v) { return (ints)_mm256_cvtps_epi32(v); }
INLINE floats round_floats(floats v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE floats floor_floats(floats v) { return _mm256_floor_ps(v); }
INLINE doubles floor_doubles(doubles v) { return _mm256_floor_pd(v); }
INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats smaller(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE doubles floats_to_doubles(const float *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
INLINE void doubles_to_floats(float *p, doubles v) { _mm_storeu_ps(p, _mm256_cvtpd_ps(v)); }
#endif

INLINE ints shuffle(ints v, bytes places) { return (ints)X86(shuffle_epi8)((native)v, (native)places); }
#define PICK(a, i, j, b, k, m) ((floats)X86(shuffle_ps)(a, b, _MM_SHUFFLE(m, k, j, i)))
INLINE words pack_ints(ints a, ints b) { return (words)X86(packs_epi32)((native)a, (native)b); }
INLINE ints pack_words(words a, words b) { return (ints)X86(packus_epi16)((native)a, (native)b); }
INLINE ints dot_pairs(ints a, ints b) { return (ints)X86(madd_epi16)((native)a, (native)b); }
#define PAIRS(a, b) BYTES(a, -1, b, -1, a + 1, -1, b + 1, -1, a + 2, -1, b + 2, -1, a + 3, -1, b + 3, -1)
INLINE void pair_rows(ints values[4], ints a, ints b) {
  native low = X86(unpacklo_epi8)((native)a, (native)b), high = X86(unpackhi_epi8)((native)a, (native)b), zero = {0};
  values[0] = (ints)X86(unpacklo_epi8)(low, zero), values[1] = (ints)X86(unpackhi_epi8)(low, zero);
  values[2] = (ints)X86(unpacklo_epi8)(high, zero), values[3] = (ints)X86(unpackhi_epi8)(high, zero);
}

#endif

INLINE ints load(const void *p) { return LOAD(ints, p); }
INLINE void store(void *p, ints v) { STORE(ints, p, v); }
INLINE floats load_floats(const void *p) { return LOAD(floats, p); }
INLINE void store_floats(void *p, floats v) { STORE(floats, p, v); }
INLINE ints all_ints(int32_t x) { return x + (ints){0}; }
INLINE floats all(float x) { return x - (floats){0}; }

// load_lanes and store_lanes take lanes that are step bytes apart. The lowest is written first, so that they may overlap.
INLINE ints load_lanes(const void *p, size_t step) { return BY_LANE(LOAD(lane, (const char *)p + l * step)); }
INLINE void store_lanes(void *p, size_t step, ints v) {
  UNROLLED for (int l = 0; l < LANES; l++) STORE(lane, (char *)p + l * step, lane_of(v, l));
}

// store_heads writes the first size bytes of each lane, step bytes apart.
INLINE void store_heads(uint8_t *p, size_t size, size_t step, ints v) {
  typedef int64_t two __attribute__((vector_size(16)));
  UNROLLED for (int l = 0; l < LANES; l++) {
    lane part = lane_of(v, l);
    if (size >= 8) STORE(int64_t, p + l * step, ((two)part)[0]);
    if (size % 8) STORE(int32_t, p + l * step + size - 4, part[size / 8 * 2]);
  }
}

// store_bytes clips each int to a byte.
INLINE void store_bytes(uint8_t *p, ints v) {
  words clipped = pack_ints(v, v);
  store_heads(p, 4, 4, pack_words(clipped, clipped));
}

#define WITHOUT_FOURTHS BYTES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1)

#ifndef WIDE
// These take ELEMENTS interleaved pixels apart into their channels, or put them together.
INLINE void load_rgb8(ints channel[3], const uint8_t *p) {
  ints v = load_triples(p);
  UNROLLED for (int c = 0; c < 3; c++) channel[c] = shuffle(v, (bytes)((TRIPLES + c) | ~0xff));
}

INLINE void load_rgb32(floats channel[3], const float *p) {
  floats rgbr = (floats)load_lanes(p, 48), gbrg = (floats)load_lanes(p + 4, 48), brgb = (floats)load_lanes(p + 8, 48);
  floats late_rg = PICK(gbrg, 2, 3, brgb, 1, 2), early_gb = PICK(rgbr, 1, 2, gbrg, 0, 1);
  channel[0] = PICK(rgbr, 0, 3, late_rg, 0, 2);
  channel[1] = PICK(early_gb, 0, 2, late_rg, 1, 3);
  channel[2] = PICK(early_gb, 1, 3, brgb, 0, 3);
}

INLINE void store_rgb32(float *p, floats r, floats g, floats b) {
  floats even_rg = PICK(r, 0, 2, g, 0, 2), odd_gb = PICK(g, 1, 3, b, 1, 3), even_b_odd_r = PICK(b, 0, 2, r, 1, 3);
  store_lanes(p, 48, (ints)PICK(even_rg, 0, 2, even_b_odd_r, 0, 2));
  store_lanes(p + 4, 48, (ints)PICK(odd_gb, 0, 2, even_rg, 1, 3));
  store_lanes(p + 8, 48, (ints)PICK(even_b_odd_r, 1, 3, odd_gb, 1, 3));
}
#endif
