// The helper process: its protocol, which protocol.go mirrors, and what its files share.

#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi.h"

// A message is a header and a body. Bodies are made of int64s, so they have no padding.
struct header {
	int32_t kind, size;
};

enum kind {
	// Requests. The helper answers each with any number of events, and then with DONE or FAILED.
	SCAN = 1, // struct scan
	OPEN,     // struct decoder; the extradata is in the input area
	FEED,     // struct feed for each packet
	// The engine's answer to READ, and to FULL.
	RESUME, // struct window
	// Events.
	DONE,      // the bytes that the helper has allocated
	FAILED,    // text
	READ,      // struct window, of which the engine gives at least the first byte
	STREAM,    // struct stream
	EXTRADATA, // bytes, which hold from the next PACKET on
	PACKET,    // struct packet
	FRAME,     // struct frame
	FULL,      // the output area is needed again
	LOGGED,    // the tag of the packet in work, and an error from FFmpeg's log
	REJECTED,  // the tag of a packet, and why the decoder refused it
	SAMPLES,   // struct samples
};

// The shared memory is an input area and then an output area. Only the pages that are used exist.
enum { INPUT_SIZE = 128 << 20, OUTPUT_SIZE = 400 << 20, PLANE_PADDING = 64 };

enum { NAME_SIZE = 32 };

struct scan {
	char demuxer[NAME_SIZE];
	int64_t file_size, media_type, most_packets;
};

// A window is a range of the file, and where it lies in the input area. Length 0 refuses a READ.
struct window {
	int64_t offset, length, at;
};

struct parameters {
	char codec[NAME_SIZE];
	int64_t tag, width, height, field_order, range, primaries, transfer, matrix, siting;
	int64_t media_type, sample_rate, channels;
};

struct stream {
	struct parameters parameters;
	int64_t time_base[2], display[9];
};

enum { KEY = 1, DISCARD = 2, SEEN = 4, PARSED = 8, INTRA = 16, BIDIRECTIONAL = 32, FIELD = 64 };

struct packet {
	int64_t pts, dts, duration, offset, size, flags;
	int64_t prefix;         // bytes that the container leaves out, and in the top byte their number
	int64_t first, last;    // its first two bytes and its last, if SEEN
	int64_t skip, padding;  // samples to drop from its start on, and at its end
	int64_t picture_number; // if PARSED, as are the next two
	int64_t width, height;
};

struct decoder {
	struct parameters parameters;
	char name[NAME_SIZE];
	int64_t extradata_size, delay, most_pixels, strict;
};

enum { WANTED = 1, DRAIN = 2, RECOVERED = 4 };

struct feed {
	int64_t tag, at, size, prefix, flags;
};

struct frame {
	int64_t tag, intra, damaged;
	int64_t planes; // 0 if the frame is not wanted
	int64_t at;     // in the output area
	int64_t width, height, depth, shift_x, shift_y, full_range, primaries, transfer, matrix, siting;
};

struct samples {
	int64_t tag, at, rate, channels, count; // float32 in the output area, as channel x time
};

// The functions that are looked up in FFmpeg's libraries. Its structs are all void here.
#define FUNCTIONS(X)                                                                                          \
	X(unsigned, avutil_version, void)                                                                         \
	X(unsigned, avcodec_version, void)                                                                        \
	X(unsigned, avformat_version, void)                                                                       \
	X(const char *, av_version_info, void)                                                                    \
	X(void, av_log_set_callback, void (*)(void *, int, const char *, va_list))                                \
	X(int, av_strerror, int, char *, size_t)                                                                  \
	X(void, av_max_alloc, size_t)                                                                             \
	X(void *, av_mallocz, size_t)                                                                             \
	X(void, av_free, void *)                                                                                  \
	X(int, av_opt_set, void *, const char *, const char *, int)                                               \
	X(int, av_opt_set_int, void *, const char *, int64_t, int)                                                \
	X(const struct pixel_format *, av_pix_fmt_desc_get, int)                                                  \
	X(void *, av_frame_alloc, void)                                                                           \
	X(void, av_frame_unref, void *)                                                                           \
	X(void *, av_packet_alloc, void)                                                                          \
	X(int, av_new_packet, void *, int)                                                                        \
	X(void, av_packet_unref, void *)                                                                          \
	X(uint8_t *, av_packet_get_side_data, const void *, int, size_t *)                                        \
	X(const char *, avcodec_get_name, int)                                                                    \
	X(const void *, avcodec_find_decoder_by_name, const char *)                                               \
	X(const int *, avcodec_descriptor_get_by_name, const char *)                                              \
	X(void *, avcodec_alloc_context3, const void *)                                                           \
	X(void, avcodec_free_context, void **)                                                                    \
	X(void *, avcodec_parameters_alloc, void)                                                                 \
	X(void, avcodec_parameters_free, void **)                                                                 \
	X(int, avcodec_parameters_to_context, void *, const void *)                                               \
	X(int, avcodec_open2, void *, const void *, void *)                                                       \
	X(int, avcodec_send_packet, void *, const void *)                                                         \
	X(int, avcodec_receive_frame, void *, void *)                                                             \
	X(void, avcodec_flush_buffers, void *)                                                                    \
	X(void *, av_parser_init, int)                                                                            \
	X(int, av_parser_parse2, void *, void *, uint8_t **, int *, const uint8_t *, int, int64_t, int64_t, int64_t) \
	X(void, av_parser_close, void *)                                                                          \
	X(void *, avio_alloc_context, void *, int, int, void *, int (*)(void *, uint8_t *, int), void *,          \
	  int64_t (*)(void *, int64_t, int))                                                                      \
	X(void, avio_context_free, void **)                                                                       \
	X(const void *, av_find_input_format, const char *)                                                       \
	X(void *, avformat_alloc_context, void)                                                                   \
	X(int, avformat_open_input, void **, const char *, const void *, void *)                                  \
	X(void, avformat_close_input, void **)                                                                    \
	X(int, av_read_frame, void *, void *)                                                                     \
	X(int, avformat_index_get_entries_count, const void *)                                                    \
	X(const struct index_entry *, avformat_index_get_entry, void *, int)

struct library {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
	FUNCTIONS(X)
#undef X
	uint8_t *(*av_stream_get_side_data)(const void *, int, size_t *); // only in older versions
	struct layout layout;
};

// These names are linked into every program that holds the engine, so they get a prefix.
#define av cedar_helper_av
#define input cedar_helper_input
#define output cedar_helper_output
#define packet_in_work cedar_helper_packet_in_work
#define logging cedar_helper_logging
#define load_library cedar_helper_load_library
#define describe cedar_helper_describe
#define emit cedar_helper_emit
#define emit_text cedar_helper_emit_text
#define fail cedar_helper_fail
#define await_resume cedar_helper_await_resume
#define begin_packet cedar_helper_begin_packet
#define scan_file cedar_helper_scan_file
#define open_decoder cedar_helper_open_decoder
#define copy_samples cedar_helper_copy_samples
#define feed_decoder cedar_helper_feed_decoder

// MEMBER is a member of one of FFmpeg's structs, as in MEMBER(int, frame, AVFrame, width).
#define MEMBER(as, object, type, member) (*(as *)((char *)(object) + av.layout.type##_##member))

// library.c
extern struct library av;
bool load_library(const char *path);
const char *describe(int error);

// helper.c
extern uint8_t *input, *output;
extern int64_t packet_in_work;
extern bool logging;
void emit(enum kind kind, const void *body, size_t size);
void emit_text(enum kind kind, int64_t tag, const char *text);
// fail ends the request with FAILED, and returns false.
bool fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct window await_resume(void);
// begin_packet starts the time limit anew.
void begin_packet(int64_t tag);

// samples.c
// copy_samples puts a frame of sound at s->at, and fills in the rest of s. It returns true, or what fail does.
bool copy_samples(const void *frame, struct samples *s);

// Each request returns true, or what fail does.
bool scan_file(const struct scan *request);
bool open_decoder(const struct decoder *request);
bool feed_decoder(const struct feed *packets, size_t count);
