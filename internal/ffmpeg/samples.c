//go:build cgo && linux && (amd64 || arm64)

// Turns a frame of sound into float32, one channel after the other.

#include <string.h>

#include "helper.h"

#define CONVERT(type, zero, scale)                                        \
	for (int64_t i = 0; i < count; i++) {                                 \
		to[i] = (((const type *)from)[first + i * step] - zero) / (scale); \
	}

static void convert(float *to, const void *from, int format, int64_t first, int64_t step, int64_t count) {
	if (format == kAV_SAMPLE_FMT_FLT && step == 1) {
		memcpy(to, from, count * sizeof(float));
	} else if (format == kAV_SAMPLE_FMT_FLT) {
		CONVERT(float, 0, 1)
	} else if (format == kAV_SAMPLE_FMT_S32) {
		CONVERT(int32_t, 0, 0x1p31f)
	} else if (format == kAV_SAMPLE_FMT_S16) {
		CONVERT(int16_t, 0, 0x1p15f)
	} else {
		CONVERT(uint8_t, 128, 0x1p7f)
	}
}

bool copy_samples(const void *frame, struct samples *s) {
	s->rate = MEMBER(int, frame, AVFrame, sample_rate);
	s->channels = MEMBER(int, frame, AVFrame, channels);
	s->count = MEMBER(int, frame, AVFrame, nb_samples);
	// The planar formats follow the interleaved ones, in the same order.
	int format = MEMBER(int, frame, AVFrame, format);
	bool planar = format >= kAV_SAMPLE_FMT_U8P;
	format -= planar ? kAV_SAMPLE_FMT_U8P : 0;
	if (format < kAV_SAMPLE_FMT_U8 || format > kAV_SAMPLE_FMT_FLT) {
		return fail("its sample format is not supported");
	}
	if (s->channels * s->count > (OUTPUT_SIZE - s->at) / (int64_t)sizeof(float)) {
		return fail("a packet of %lld samples is too large", (long long)s->count);
	}
	uint8_t *const *planes = MEMBER(uint8_t **, frame, AVFrame, extended_data);
	for (int64_t c = 0; c < s->channels; c++) {
		float *to = (float *)(output + s->at) + c * s->count;
		convert(to, planes[planar ? c : 0], format, planar ? 0 : c, planar ? 1 : s->channels, s->count);
	}
	return true;
}
