#include "turbo.h"

#include <setjmp.h>
#include <string.h>

#include "indexed.h"
#include "progressive.h"
#include "sequential.h"

#include <jerror.h>

#ifndef LIBJPEG_TURBO_VERSION
#error "cedar-engine needs libjpeg-turbo; another libjpeg is installed"
#endif

// Each scan of a progressive file passes over the whole image, and costs the file only a few bytes.
#define MAX_SCANS 500
#define TEXT(x) #x
#define EXPANDED_TEXT(x) TEXT(x)

// The status of an attempt that libjpeg's own entropy decoder has to repeat.
enum { IRREGULAR = -1 };

typedef struct {
  union {  // first, since libjpeg's client_data points to both this and the whole
    sequential sequential;
    progressive progressive;
    indexed indexed;
  };
  int scans_taken;  // how many scans the progressive decoder has been offered, or -1 if it is not in use
  struct jpeg_decompress_struct info;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  jmp_buf escape;
  cedar_jpeg_request *request;
  uint8_t *index;
  int past_end;  // libjpeg has asked for more bytes than the file has
  volatile int status;
} decoder;

static _Noreturn void stop(decoder *d, int status) {
  d->status = status;
  longjmp(d->escape, 1);
}

static _Noreturn void refuse(decoder *d, const char *why) {
  snprintf(d->request->message, sizeof d->request->message, "%s", why);
  stop(d, CEDAR_JPEG_DAMAGED);
}

static void on_error(j_common_ptr info) {
  decoder *d = info->client_data;
  info->err->format_message(info, d->request->message);
  if (info->err->msg_code == JERR_OUT_OF_MEMORY) stop(d, CEDAR_JPEG_NO_MEMORY);
  stop(d, d->past_end ? CEDAR_JPEG_CUT_SHORT : CEDAR_JPEG_DAMAGED);
}

// libjpeg makes up an end marker at the end of the file, and then only warns as it fills the rest
// with grey. If no warning follows the first, the marker was all that the file lacked.
static void on_message(j_common_ptr info, int level) {
  decoder *d = info->client_data;
  if (level >= 0 || info->err->msg_code == JWRN_EXTRANEOUS_DATA) return;
  if (d->past_end) stop(d, CEDAR_JPEG_CUT_SHORT);
  d->past_end = info->err->msg_code == JWRN_JPEG_EOF;
}

// libjpeg calls on_progress before each row of a scan, so also between a scan's header and its data.
static void on_progress(j_common_ptr info) {
  decoder *d = info->client_data;
  if (d->info.input_scan_number > MAX_SCANS) refuse(d, "it has more than " EXPANDED_TEXT(MAX_SCANS) " scans");
  if (d->scans_taken < 0 || d->scans_taken == d->info.input_scan_number) return;
  d->scans_taken = d->info.input_scan_number;
  cedar_progressive_scan(&d->progressive, &d->info);
}

static void on_irregular(j_decompress_ptr info) { stop(info->client_data, IRREGULAR); }

// has_all_scans reports whether every bit of every coefficient has had its scan.
static int has_all_scans(j_decompress_ptr info) {
  for (int c = 0; c < info->num_components; c++) {
    if (!info->comp_info[c].quant_table) return 0;
    for (int k = 0; info->coef_bits && k < DCTSIZE2; k++)
      if (info->coef_bits[c][k] != 0) return 0;
  }
  return 1;
}

// crop narrows the rows to the request and a margin, since chroma upsampling takes the rows' ends
// for the image's. Very narrow rows would get another upsampler altogether.
static void crop(j_decompress_ptr info, cedar_jpeg_request *r) {
  int margin = info->max_h_samp_factor, least = 4 * margin;
  int left = r->x - margin, right = r->x + r->width + margin;
  if (right < least) right = least;
  if (right > (int)info->output_width) right = info->output_width;
  if (left > right - least) left = right - least;
  if (left < 0) left = 0;
  JDIMENSION x = left, width = right - left;
  jpeg_crop_scanline(info, &x, &width);
  r->x = x;
}

// from_cmyk converts as Pillow does. JPEG stores the inks inverted.
static void from_cmyk(uint8_t *rgb, const uint8_t *cmyk, JDIMENSION width) {
  for (; width > 0; width--, cmyk += 4)
    for (int c = 0; c < 3; c++) {
      int ink = (255 - cmyk[c]) * cmyk[3] + 128;
      *rgb++ = cmyk[3] - ((ink + (ink >> 8)) >> 8);
    }
}

// read_rows reads the request's rows. Each starts at column skip of what libjpeg gives.
static void read_rows(j_decompress_ptr info, const cedar_jpeg_request *r, uint8_t *out, int skip) {
  enum { BATCH = 16 };
  int cmyk = info->out_color_space == JCS_CMYK;
  JSAMPARRAY spare = NULL;
  if (cmyk || skip >= 0) spare = info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, info->output_width * 4, 1);
  for (int y = 0; y < r->height;) {
    JSAMPROW rows[BATCH];
    int n = r->height - y < BATCH ? r->height - y : BATCH;
    for (int i = 0; i < n; i++) rows[i] = out + (y + i) * r->stride;
    if (!spare) {
      y += jpeg_read_scanlines(info, rows, n);
      continue;
    }
    y += jpeg_read_scanlines(info, spare, 1);
    int from = skip < 0 ? 0 : skip, width = skip < 0 ? (int)info->output_width : r->width;
    if (cmyk)
      from_cmyk(rows[0], spare[0] + from * 4, width);
    else
      memcpy(rows[0], spare[0] + from * info->output_components, width * info->output_components);
  }
}

// wanted_mcus returns those that the request needs of a cropped scan.
static cursor wanted_mcus(j_decompress_ptr info, const cedar_jpeg_request *r) {
  int interleaved = info->comps_in_scan > 1, reach = interleaved && info->max_v_samp_factor > 1;  // Upsampling reads the next rows.
  unsigned width = DCTSIZE / info->scale_denom * (interleaved ? info->max_h_samp_factor : 1);     // of an MCU in the output
  unsigned height = DCTSIZE / info->scale_denom * (interleaved ? info->max_v_samp_factor : 1);
  unsigned end_row = (r->y + r->height + reach + height - 1) / height;
  return (cursor){
      .first_row = (r->y > 0 ? r->y - reach : 0) / height,
      .end_row = end_row < info->MCU_rows_in_scan ? end_row : info->MCU_rows_in_scan,
      .first_column = r->x / width,
      .end_column = (r->x + info->output_width + width - 1) / width,
  };
}

// take_over_scan gives a file's only scan to the best of our decoders.
static void take_over_scan(decoder *d, workspace *w) {
  const cedar_jpeg_request *r = d->request;
  cursor wanted = wanted_mcus(&d->info, r);
  if (cedar_indexed_scan(&d->indexed, &d->info, wanted, d->index, r->marks, w)) return;
  cedar_sequential_scan(&d->sequential, &d->info, wanted, w, on_irregular);
  cedar_sequential_begin_index(&d->sequential, &d->info, d->index, r->room);
}

static void decode(decoder *d, const uint8_t *data, size_t size, uint8_t *out, workspace *w) {
  j_decompress_ptr info = &d->info;
  cedar_jpeg_request *r = d->request;
  jpeg_create_decompress(info);
  info->progress = &d->progress;
  jpeg_mem_src(info, data, size);
  jpeg_read_header(info, TRUE);
  if ((int)info->image_width != r->image_width || (int)info->image_height != r->image_height)
    refuse(d, "its header gives two sizes");
  info->out_color_space = info->num_components == 4 ? JCS_CMYK : JCS_RGB;
  if (r->channels && r->channels != info->num_components) refuse(d, "it has another number of channels");
  if (r->from_ycc) info->jpeg_color_space = JCS_YCbCr;
  if (r->channels && !r->from_ycc) info->jpeg_color_space = info->out_color_space = JCS_UNKNOWN;
  info->scale_denom = r->reduction;
  // Before version 3, libjpeg-turbo crops a reduced image wrongly if its sampling is 4x2 or 2x4.
  int uncropped = r->reduction > 1 && info->max_h_samp_factor * info->max_v_samp_factor >= 8;
  if (!r->huffman || uncropped) w = NULL;
  if (w && info->progressive_mode && !info->restart_interval) {
    int n = r->reduction, more = (n - 1) * MAX_SAMP_FACTOR;  // Upsampling reaches n times as far.
    d->progressive = (progressive){r->x * n - more, r->y * n - more, (r->x + r->width) * n + more, (r->y + r->height) * n + more, w, on_irregular};
    d->scans_taken = 0;
  }
  jpeg_start_decompress(info);

  // Where scans are missing, libjpeg smooths each block with its neighbours, and a crop would show.
  int complete = has_all_scans(info), cropped = complete && !uncropped, skip = cropped ? -1 : r->x;
  if (d->past_end && !complete) stop(d, CEDAR_JPEG_CUT_SHORT);
  if (d->scans_taken >= 0 && !complete) stop(d, IRREGULAR);
  if (cropped) crop(info, r);
  int taken = w && !jpeg_has_multiple_scans(info);
  if (taken) take_over_scan(d, w);
  if (cropped) {
    jpeg_skip_scanlines(info, r->y);
  } else {
    cedar_jpeg_request above = {.width = 1, .height = r->y};
    read_rows(info, &above, out, 0);
  }
  read_rows(info, r, out, skip);
  if (taken && r->room) r->marks = cedar_sequential_end_index(&d->sequential, info);
  // An arithmetic decoder cannot tell missing data from data that it does not need.
  if (d->past_end && info->arith_code) stop(d, CEDAR_JPEG_CUT_SHORT);
  // jpeg_finish_decompress is left out: it could fail on bytes that a partial decode never reaches.
}

// attempt starts from a new decompressor, as a used one would lend its tables to a file that lacks them.
static int attempt(const uint8_t *data, size_t size, cedar_jpeg_request *request, uint8_t *index, uint8_t *out, void *memory) {
  decoder d = {.request = request, .index = index, .scans_taken = -1, .progress.progress_monitor = on_progress};
  d.info.err = jpeg_std_error(&d.errors);
  d.info.client_data = &d;
  d.errors.error_exit = on_error;
  d.errors.emit_message = on_message;
  if (!setjmp(d.escape)) decode(&d, data, size, out, memory);
  jpeg_destroy_decompress(&d.info);
  return d.status;
}

int cedar_jpeg_decode(const uint8_t *data, size_t size, cedar_jpeg_request *request, uint8_t *index, uint8_t *out, void *memory) {
  int x = request->x, status = attempt(data, size, request, index, out, memory);
  if (status != IRREGULAR) return status;
  request->x = x;
  return attempt(data, size, request, NULL, out, NULL);
}

size_t cedar_jpeg_workspace(size_t size) { return sizeof(workspace) + size + OVERRUN; }

const char *cedar_jpeg_version(void) { return EXPANDED_TEXT(LIBJPEG_TURBO_VERSION); }

int cedar_jpeg_tested(void) {
  // The library that is loaded may be newer than the headers were, and all that it says of itself is its copyright's last year.
  struct jpeg_error_mgr errors;
  int year = 0;
  sscanf(jpeg_std_error(&errors)->jpeg_message_table[JMSG_COPYRIGHT], "Copyright (C) 1991-%d", &year);
  return OLDEST_TESTED <= LIBJPEG_TURBO_VERSION_NUMBER && LIBJPEG_TURBO_VERSION_NUMBER <= NEWEST_TESTED && 0 < year && year <= NEWEST_TESTED_YEAR;
}
