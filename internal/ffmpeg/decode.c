//go:build cgo && linux && (amd64 || arm64)

// Decodes the packets that the engine sends, and hands back the planes of those that it wants.

#include <errno.h>
#include <string.h>

#include "helper.h"

static void *context, *packet, *frame;
static bool is_sound;

// wanted has the tags of the wanted packets whose frames have not come out yet. No decoder holds back as many.
enum { MOST_WANTED = 128 };
static int64_t wanted[MOST_WANTED];
static int wanted_count;

// Small frames gather in the output area, since each wait for the engine costs two switches between processes.
enum { GATHERED_SIZE = 1 << 20 };
static int64_t output_used;

static int configure(const struct decoder *request, int codec) {
	void *to = av.avcodec_parameters_alloc();
	void *extradata = av.av_mallocz(request->extradata_size + kAV_INPUT_BUFFER_PADDING_SIZE);
	if (!to || !extradata) {
		av.avcodec_parameters_free(&to);
		av.av_free(extradata);
		return -ENOMEM;
	}
	const struct parameters *from = &request->parameters;
	MEMBER(int, to, AVCodecParameters, codec_type) = from->media_type;
	MEMBER(int, to, AVCodecParameters, sample_rate) = from->sample_rate;
	MEMBER(int, to, AVCodecParameters, channels) = from->channels;
	MEMBER(int, to, AVCodecParameters, codec_id) = codec;
	MEMBER(uint32_t, to, AVCodecParameters, codec_tag) = from->tag;
	MEMBER(int, to, AVCodecParameters, width) = from->width;
	MEMBER(int, to, AVCodecParameters, height) = from->height;
	MEMBER(int, to, AVCodecParameters, field_order) = from->field_order;
	MEMBER(int, to, AVCodecParameters, color_range) = from->range;
	MEMBER(int, to, AVCodecParameters, color_primaries) = from->primaries;
	MEMBER(int, to, AVCodecParameters, color_trc) = from->transfer;
	MEMBER(int, to, AVCodecParameters, color_space) = from->matrix;
	MEMBER(int, to, AVCodecParameters, chroma_location) = from->siting;
	MEMBER(int, to, AVCodecParameters, video_delay) = request->delay;
	if (request->extradata_size > 0) {
		MEMBER(void *, to, AVCodecParameters, extradata) = memcpy(extradata, input, request->extradata_size);
		MEMBER(int, to, AVCodecParameters, extradata_size) = request->extradata_size;
	} else {
		av.av_free(extradata);
	}
	int error = av.avcodec_parameters_to_context(context, to);
	av.avcodec_parameters_free(&to);

	// The engine runs a helper for each worker, so threads would only add work.
	av.av_opt_set_int(context, "threads", 1, 0);
	av.av_opt_set_int(context, "max_pixels", request->most_pixels, 0);
	// Without this, a crop on the left is rounded to the processor's alignment.
	av.av_opt_set(context, "flags", "+unaligned", 0);
	is_sound = from->media_type == kAVMEDIA_TYPE_AUDIO;
	if (is_sound) {
		// The engine trims, since the decoder would take any first packet for the stream's first.
		av.av_opt_set(context, "flags2", "+skip_manual", 0);
	}
	if (request->strict) {
		av.av_opt_set(context, "err_detect", "+explode", 0);
	}
	return error;
}

bool open_decoder(const struct decoder *request) {
	av.avcodec_free_context(&context);
	wanted_count = 0;
	const void *decoder = av.avcodec_find_decoder_by_name(request->name);
	const int *codec = av.avcodec_descriptor_get_by_name(request->parameters.codec); // Its first member is the id.
	if (!decoder || !codec) {
		return fail("this build of FFmpeg has no decoder %s", request->name);
	}
	packet = packet ? packet : av.av_packet_alloc();
	frame = frame ? frame : av.av_frame_alloc();
	context = av.avcodec_alloc_context3(decoder);
	int error = packet && frame && context ? configure(request, *codec) : -ENOMEM;
	if (error >= 0) {
		error = av.avcodec_open2(context, decoder, NULL);
	}
	return error >= 0 || fail("the codec's header: %s", describe(error));
}

static bool take_wanted(int64_t tag) {
	for (int i = 0; i < wanted_count; i++) {
		if (wanted[i] == tag) {
			wanted[i] = wanted[--wanted_count];
			return true;
		}
	}
	return false;
}

static bool is_planar(const struct pixel_format *format, int planes) {
	const uint64_t known = kAV_PIX_FMT_FLAG_PLANAR | kAV_PIX_FMT_FLAG_RGB | kAV_PIX_FMT_FLAG_ALPHA;
	bool planar = !(format->flags & ~known) && format->comp[0].depth >= 8 && format->comp[0].depth <= 16;
	for (int i = 0; i < planes; i++) {
		planar &= format->comp[i].step == (format->comp[0].depth + 7) / 8 && format->comp[i].shift == 0;
	}
	return planar;
}

// copy_planes lays the planes one after the other in the output area, each with tight rows.
static bool copy_planes(struct frame *f) {
	const struct pixel_format *format = av.av_pix_fmt_desc_get(MEMBER(int, frame, AVFrame, format));
	f->planes = format && format->nb_components >= 3 ? 3 : 1;
	if (!format || !is_planar(format, f->planes)) {
		return fail("its pixel format, %s, is not supported", format ? format->name : "none");
	}
	f->width = MEMBER(int, frame, AVFrame, width);
	f->height = MEMBER(int, frame, AVFrame, height);
	f->depth = format->comp[0].depth;
	f->shift_x = format->log2_chroma_w;
	f->shift_y = format->log2_chroma_h;
	f->full_range = MEMBER(int, frame, AVFrame, color_range) == kAVCOL_RANGE_JPEG || !strncmp(format->name, "yuvj", 4);
	f->primaries = MEMBER(int, frame, AVFrame, color_primaries);
	f->transfer = MEMBER(int, frame, AVFrame, color_trc);
	f->siting = MEMBER(int, frame, AVFrame, chroma_location);
	// The matrix 0 means RGB, and some files claim it for planes that are not.
	int matrix = MEMBER(int, frame, AVFrame, colorspace);
	f->matrix = format->flags & kAV_PIX_FMT_FLAG_RGB ? 0 : matrix == 0 ? 2 : matrix;

	int64_t at = f->at = output_used;
	for (int i = 0; i < f->planes; i++) {
		int64_t row = -(-f->width >> (i ? f->shift_x : 0)) * format->comp[i].step;
		int64_t rows = -(-f->height >> (i ? f->shift_y : 0));
		if (at + row * rows + 2 * PLANE_PADDING > OUTPUT_SIZE) {
			return fail("a frame of %lld x %lld pixels is too large", (long long)f->width, (long long)f->height);
		}
		const uint8_t *from = (&MEMBER(uint8_t *, frame, AVFrame, data))[format->comp[i].plane];
		int64_t stride = (&MEMBER(int, frame, AVFrame, linesize))[format->comp[i].plane];
		for (int64_t y = 0; y < rows; y++) {
			memcpy(output + at + y * row, from + y * stride, row);
		}
		at = (at + row * rows + 2 * PLANE_PADDING - 1) / PLANE_PADDING * PLANE_PADDING;
	}
	output_used = at;
	return true;
}

static void make_room(void) {
	if (output_used >= GATHERED_SIZE) {
		emit(FULL, "", 0);
		await_resume();
		output_used = 0;
	}
}

static bool emit_samples(void) {
	struct samples s = {.tag = packet_in_work, .at = output_used};
	bool copied = copy_samples(frame, &s);
	av.av_frame_unref(frame);
	if (copied) {
		output_used += s.channels * s.count * sizeof(float);
		emit(SAMPLES, &s, sizeof s);
		make_room();
	}
	return copied;
}

static bool emit_frame(void) {
	struct frame f = {
		.tag = MEMBER(int64_t, frame, AVFrame, pts),
		.intra = MEMBER(int, frame, AVFrame, pict_type) == kAV_PICTURE_TYPE_I,
		.damaged = MEMBER(int, frame, AVFrame, decode_error_flags) || MEMBER(int, frame, AVFrame, flags) & kAV_FRAME_FLAG_CORRUPT,
	};
	bool copied = !take_wanted(f.tag) || copy_planes(&f);
	av.av_frame_unref(frame);
	if (!copied) {
		return false;
	}
	emit(FRAME, &f, sizeof f);
	make_room();
	return true;
}

// decode sends a packet, or NULL for the end, and emits all frames that are then ready.
static bool decode(const void *next) {
	// After an error a decoder may have more frames, or give that error for ever.
	enum { MOST_ERRORS = 8 };
	int error = av.avcodec_send_packet(context, next);
	for (int errors = 0; errors < MOST_ERRORS;) {
		if (error < 0) {
			emit_text(REJECTED, packet_in_work, describe(error));
			errors++;
		}
		error = av.avcodec_receive_frame(context, frame);
		if (error == -EAGAIN || error == kAVERROR_EOF) {
			break;
		}
		if (error >= 0 && !(is_sound ? emit_samples() : emit_frame())) {
			return false;
		}
	}
	return true;
}

static bool decode_packet(const struct feed *p) {
	int stripped = p->prefix >> 56;
	if (av.av_new_packet(packet, stripped + p->size) < 0) {
		return fail("out of memory");
	}
	uint8_t *data = MEMBER(uint8_t *, packet, AVPacket, data);
	memcpy(data, &p->prefix, stripped);
	memcpy(data + stripped, input + p->at, p->size);
	// A frame gets the time of its packet, so the tag tells which packet each frame is from.
	MEMBER(int64_t, packet, AVPacket, pts) = p->tag;
	if (p->flags & WANTED && wanted_count < MOST_WANTED) {
		wanted[wanted_count++] = p->tag;
	}
	bool succeeded = decode(packet);
	av.av_packet_unref(packet);
	return succeeded;
}

static bool drain(bool recovered) {
	if (recovered) {
		av.av_opt_set(context, "flags2", "+showall", 0);
	}
	bool succeeded = decode(NULL);
	if (recovered) {
		av.av_opt_set(context, "flags2", "-showall", 0);
	}
	av.avcodec_flush_buffers(context);
	wanted_count = 0;
	return succeeded;
}

bool feed_decoder(const struct feed *packets, size_t count) {
	output_used = 0;
	for (const struct feed *p = packets; p < packets + count; p++) {
		begin_packet(p->tag);
		if (!(p->flags & DRAIN ? drain(p->flags & RECOVERED) : decode_packet(p))) {
			return false;
		}
	}
	return true;
}
