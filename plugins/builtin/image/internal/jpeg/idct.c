#if defined(__x86_64__) && !defined(__clang__)
// The transform is longer than the CPU looks ahead, so it gains from GCC's interleaving of independent work.
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "idct.h"

#include <pthread.h>

// zigzag_of leads from a block's rows to its zigzag order.
static uint8_t zigzag_of[DCTSIZE2];

// The vector code multiplies these frequencies two at a time.
static const uint8_t paired[DCTSIZE] = {0, 4, 2, 6, 1, 3, 5, 7};

// paired_place leads to a block's rows from the vector code's order: each half of the columns, each pair of rows, column by column.
static int paired_place(int i) { return paired[i / 8 % 4 * 2 + i % 2] * DCTSIZE + i / 32 * 4 + i / 2 % 4; }

static void plain_unzigzag(JCOEF *to, const JCOEF *from) {
  for (int i = 0; i < DCTSIZE2; i++) to[i] = from[zigzag_of[i]];
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define EACH(i, n) _Pragma("GCC unroll 8") for (int i = 0; i < n; i++)

// These shuffle each eighth of a block to where it belongs, and leave zeros elsewhere.
static _Alignas(32) uint16_t to_rows[DCTSIZE][DCTSIZE2], to_pairs[DCTSIZE][DCTSIZE][16];
static int has_vectors;

static uint16_t take(int eighth, int place) { return place / 8 == eighth ? 0x0100 + 0x0202 * (place % 8) : 0x8080; }

static void start_vectors(void) {
  has_vectors = __builtin_cpu_supports("avx2");
  for (int eighth = 0; eighth < 8; eighth++)
    for (int i = 0; i < DCTSIZE2; i++) {
      to_rows[eighth][i] = take(eighth, zigzag_of[i]);
      to_pairs[eighth][i / 8][i % 8] = to_pairs[eighth][i / 8][8 + i % 8] = take(eighth, zigzag_of[paired_place(i)]);
    }
}

AVX2 INLINE __m256i twice(const void *sixteen_bytes) { return _mm256_broadcastsi128_si256(_mm_loadu_si128(sixteen_bytes)); }

AVX2 static void vector_unzigzag(JCOEF *to, const JCOEF *from) {
  EACH(i, 4) {
    __m256i rows = _mm256_setzero_si256();
    EACH(eighth, 8) rows |= _mm256_shuffle_epi8(twice(from + 8 * eighth), ((__m256i *)to_rows[eighth])[i]);
    ((__m256i *)to)[i] = rows;
  }
}

AVX2 INLINE __m256i weigh(__m256i pairs, int16_t first, int16_t second) {
  return _mm256_madd_epi16(pairs, _mm256_set1_epi32((uint16_t)first | (uint32_t)second << 16));
}

// pass transforms eight lines, given as two halves of four pairs of frequencies. out[i] is place i of all lines.
// The weights are cosines times 2^13, with the rounding errors that libjpeg's factored form gives them.
AVX2 INLINE void pass(__m256i out[8], const __m256i in[8], int shift, int level) {
  static const int16_t odd[4][4] = {{11363, 9633, 6437, 2260}, {9633, -2259, -11362, -6436}, {6437, -11362, 2261, 9633}, {2260, -6436, 9633, -11363}};
  const __m256i bias = _mm256_set1_epi32((2 * level + 1) << (shift - 1));
  __m256i even[2][4];
  EACH(half, 2) {
    const __m256i *f = in + 4 * half;
    __m256i sum = _mm256_add_epi32(weigh(f[0], 8192, 8192), bias), outer = weigh(f[1], 10703, 4433);
    __m256i difference = _mm256_add_epi32(weigh(f[0], 8192, -8192), bias), inner = weigh(f[1], 4433, -10704);
    even[half][0] = _mm256_add_epi32(sum, outer);
    even[half][1] = _mm256_add_epi32(difference, inner);
    even[half][2] = _mm256_sub_epi32(difference, inner);
    even[half][3] = _mm256_sub_epi32(sum, outer);
  }
  EACH(i, 4) {
    __m256i near[2], far[2];
    EACH(half, 2) {
      __m256i wave = _mm256_add_epi32(weigh(in[4 * half + 2], odd[i][0], odd[i][1]), weigh(in[4 * half + 3], odd[i][2], odd[i][3]));
      near[half] = _mm256_srai_epi32(_mm256_add_epi32(even[half][i], wave), shift);
      far[half] = _mm256_srai_epi32(_mm256_sub_epi32(even[half][i], wave), shift);
    }
    out[i] = _mm256_packs_epi32(near[0], near[1]);
    out[7 - i] = _mm256_packs_epi32(far[0], far[1]);
  }
}

// may_overflow reports whether a column is so strong that libjpeg's 16-bit sums could wrap. None is that an encoder makes of real samples.
AVX2 INLINE int may_overflow(const __m256i in[8]) {
  enum { SAFE = 2950 };
  __m256i most = _mm256_setzero_si256();
  EACH(half, 2) {
    __m256i sum = _mm256_abs_epi16(in[4 * half]);
    EACH(i, 3) sum = _mm256_adds_epu16(sum, _mm256_abs_epi16(in[4 * half + 1 + i]));
    most = _mm256_max_epu16(most, _mm256_adds_epu16(sum, _mm256_srli_epi32(sum, 16)));
  }
  most = _mm256_subs_epu16(most, _mm256_set1_epi16(SAFE));
  return !_mm256_testz_si256(most, most);
}

// pair_rows turns four rows into their four pairs of frequencies.
AVX2 INLINE void pair_rows(__m256i out[4], const __m256i in[4]) {
  static const uint8_t order[16] = {0, 1, 8, 9, 4, 5, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  __m256i row[4];
  EACH(i, 4) row[i] = _mm256_shuffle_epi8(in[i], twice(order));
  __m256i a = _mm256_unpacklo_epi32(row[0], row[1]), b = _mm256_unpacklo_epi32(row[2], row[3]);
  __m256i c = _mm256_unpackhi_epi32(row[0], row[1]), d = _mm256_unpackhi_epi32(row[2], row[3]);
  out[0] = _mm256_unpacklo_epi64(a, b);
  out[1] = _mm256_unpackhi_epi64(a, b);
  out[2] = _mm256_unpacklo_epi64(c, d);
  out[3] = _mm256_unpackhi_epi64(c, d);
}

AVX2 INLINE void store_columns(const __m256i columns[8], JSAMPARRAY rows, size_t left, size_t right) {
  __m256i four[2][2];  // four columns of four rows
  EACH(side, 2) {
    const __m256i *c = columns + 4 * side;
    __m256i evens = _mm256_packus_epi16(c[0], c[2]), odds = _mm256_packus_epi16(c[1], c[3]);
    __m256i first = _mm256_unpacklo_epi8(evens, odds), second = _mm256_unpackhi_epi8(evens, odds);
    four[0][side] = _mm256_unpacklo_epi16(first, second);
    four[1][side] = _mm256_unpackhi_epi16(first, second);
  }
  EACH(i, 4) {
    const __m256i *f = four[i / 2];
    __m256i two = i % 2 ? _mm256_unpackhi_epi32(f[0], f[1]) : _mm256_unpacklo_epi32(f[0], f[1]);
    __m128i low = _mm256_castsi256_si128(two), high = _mm256_extracti128_si256(two, 1);
    JSAMPROW upper = rows[2 * i], lower = rows[2 * i + 1];
    _mm_storel_epi64((void *)(upper + left), low);
    _mm_storel_epi64((void *)(upper + right), high);
    _mm_storeh_pi((void *)(lower + left), _mm_castsi128_ps(low));
    _mm_storeh_pi((void *)(lower + right), _mm_castsi128_ps(high));
  }
}

// vector_pair has a block in each half of its vectors, so that nothing crosses between halves. It reports whether it did the work.
AVX2 static int vector_pair(const transform *t, JCOEF *left, JCOEF *right, JSAMPARRAY rows, unsigned column) {
  static const uint8_t eighths_in[8] = {0x17, 0x37, 0x0f, 0x54, 0x7a, 0xe8, 0x6c, 0xe0};  // each vector, as bits
  __m256i zigzag[8], in[8], out[8];
  EACH(i, 8) zigzag[i] = _mm256_loadu2_m128i((void *)(right + 8 * i), (void *)(left + 8 * i));
  EACH(i, 8) {
    in[i] = _mm256_setzero_si256();
    EACH(eighth, 8) if (eighths_in[i] >> eighth & 1) in[i] |= _mm256_shuffle_epi8(zigzag[eighth], *(__m256i *)to_pairs[eighth][i]);
    in[i] = _mm256_mullo_epi16(in[i], twice(t->scale + 8 * i));
  }
  if (may_overflow(in)) return 0;
  EACH(i, 4) {
    _mm256_storeu_si256((__m256i *)left + i, _mm256_setzero_si256());
    _mm256_storeu_si256((__m256i *)right + i, _mm256_setzero_si256());
  }
  pass(out, in, 11, 0);
  pair_rows(in, out);
  pair_rows(in + 4, out + 4);
  pass(out, in, 18, CENTERJSAMPLE);
  store_columns(out, rows, column, column + (left == right ? 0 : DCTSIZE));
  return 1;
}

#elif defined(__aarch64__)
#include <arm_neon.h>

enum { has_vectors = 1 };

static void vector_unzigzag(JCOEF *to, const JCOEF *from) {
  uint8x16x4_t low, high;
  for (int i = 0; i < 4; i++) {
    uint8x16x2_t bytes = vld2q_u8((const uint8_t *)(from + 16 * i));
    low.val[i] = bytes.val[0];
    high.val[i] = bytes.val[1];
  }
  for (int i = 0; i < 4; i++) {
    uint8x16_t places = vld1q_u8(zigzag_of + 16 * i);
    vst2q_u8((uint8_t *)(to + 16 * i), ((uint8x16x2_t){{vqtbl4q_u8(low, places), vqtbl4q_u8(high, places)}}));
  }
}

#else
enum { has_vectors = 0 };
#define vector_unzigzag plain_unzigzag
#endif

static void start_tables(void) {
  for (int k = 0; k < DCTSIZE2; k++) zigzag_of[cedar_natural[k]] = k;
#ifdef __x86_64__
  start_vectors();
#endif
}

static void by_library(const transform *t, j_decompress_ptr info, JCOEF *block, JSAMPARRAY rows, unsigned column) {
  _Alignas(32) JBLOCK natural;
  if (t->size == 1)  // The first coefficient is all that counts.
    natural[0] = block[0];
  else if (has_vectors)
    vector_unzigzag(natural, block);
  else
    plain_unzigzag(natural, block);
  zero_block(block);
  t->library(info, t->component, natural, rows, column);
}

// clips reports whether libjpeg takes a sample far above white for white, as its vector code and ours do. Its plain code wraps around.
static int clips(const transform *t, j_decompress_ptr info) {
  enum { TOO_BRIGHT = 700 * DCTSIZE };
  _Alignas(32) JSAMPLE row[32];
  JSAMPROW rows[DCTSIZE] = {row, row, row, row, row, row, row, row};
  _Alignas(32) JBLOCK block = {t->scale[0] > 0 ? TOO_BRIGHT / t->scale[0] : 0};
  by_library(t, info, block, rows, 0);
  return row[0] == MAXJSAMPLE && t->scale[0] <= MAXJSAMPLE;
}

void cedar_transform_start(transform *t, j_decompress_ptr info, jpeg_component_info *component) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_tables);
  for (int i = 0; i < DCTSIZE2; i++) t->scale[i] = (int16_t)component->quant_table->quantval[paired_place(i)];
  t->component = component;
  t->library = inverse_dct_of(info, component);
  t->size = component->MCU_sample_width / component->MCU_width;
  t->in_pairs = has_vectors && t->size == DCTSIZE && clips(t, info);
}

void cedar_transform_pair(const transform *t, j_decompress_ptr info, JCOEF *left, JCOEF *right, JSAMPARRAY rows, unsigned column) {
#ifdef __x86_64__
  if (t->in_pairs && vector_pair(t, left, right, rows, column)) return;
#endif
  by_library(t, info, left, rows, column);
  if (right != left) by_library(t, info, right, rows, column + t->size);
}
