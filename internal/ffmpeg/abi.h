// What the helper assumes of FFmpeg's binary interface. The engine is built without FFmpeg's headers, so
// testdata/layout.c holds all of this to real ones, and prints the rows of layouts.h.

#pragma once

#include <stdint.h>

// The members whose offsets are looked up by major version.
#define MEMBERS(X)                                \
	X(AVFormatContext, pb)                        \
	X(AVFormatContext, nb_streams)                \
	X(AVFormatContext, streams)                   \
	X(AVIOContext, buffer)                        \
	X(AVIOContext, direct)                        \
	X(AVStream, codecpar)                         \
	X(AVStream, time_base)                        \
	X(AVStream, disposition)                      \
	X(AVStream, discard)                          \
	X(AVCodecParameters, codec_type)              \
	X(AVCodecParameters, codec_id)                \
	X(AVCodecParameters, codec_tag)               \
	X(AVCodecParameters, extradata)               \
	X(AVCodecParameters, extradata_size)          \
	X(AVCodecParameters, coded_side_data)         \
	X(AVCodecParameters, nb_coded_side_data)      \
	X(AVCodecParameters, width)                   \
	X(AVCodecParameters, height)                  \
	X(AVCodecParameters, field_order)             \
	X(AVCodecParameters, color_range)             \
	X(AVCodecParameters, color_primaries)         \
	X(AVCodecParameters, color_trc)               \
	X(AVCodecParameters, color_space)             \
	X(AVCodecParameters, chroma_location)         \
	X(AVCodecParameters, video_delay)             \
	X(AVCodecParameters, sample_rate)             \
	X(AVCodecParameters, initial_padding)         \
	X(AVCodecParameters, channels)                \
	X(AVCodecParserContext, pict_type)            \
	X(AVCodecParserContext, flags)                \
	X(AVCodecParserContext, picture_structure)    \
	X(AVCodecParserContext, output_picture_number) \
	X(AVCodecParserContext, width)                \
	X(AVCodecParserContext, height)               \
	X(AVPacket, pts)                              \
	X(AVPacket, dts)                              \
	X(AVPacket, data)                             \
	X(AVPacket, size)                             \
	X(AVPacket, stream_index)                     \
	X(AVPacket, flags)                            \
	X(AVPacket, duration)                         \
	X(AVPacket, pos)                              \
	X(AVFrame, data)                              \
	X(AVFrame, extended_data)                     \
	X(AVFrame, nb_samples)                        \
	X(AVFrame, sample_rate)                       \
	X(AVFrame, channels)                          \
	X(AVFrame, linesize)                          \
	X(AVFrame, width)                             \
	X(AVFrame, height)                            \
	X(AVFrame, format)                            \
	X(AVFrame, pict_type)                         \
	X(AVFrame, pts)                               \
	X(AVFrame, flags)                             \
	X(AVFrame, color_range)                       \
	X(AVFrame, color_primaries)                   \
	X(AVFrame, color_trc)                         \
	X(AVFrame, colorspace)                        \
	X(AVFrame, chroma_location)                   \
	X(AVFrame, decode_error_flags)

struct layout {
	int major;      // of libavcodec and libavformat
	int util_major; // of libavutil
#define X(type, member) int type##_##member;
	MEMBERS(X)
#undef X
};

// The constants, which are the same in all versions.
#define CONSTANTS(X)                       \
	X(AVMEDIA_TYPE_VIDEO, 0)               \
	X(AVMEDIA_TYPE_AUDIO, 1)               \
	X(AV_SAMPLE_FMT_U8, 0)                 \
	X(AV_SAMPLE_FMT_S16, 1)                \
	X(AV_SAMPLE_FMT_S32, 2)                \
	X(AV_SAMPLE_FMT_FLT, 3)                \
	X(AV_SAMPLE_FMT_U8P, 5)                \
	X(AV_PKT_DATA_SKIP_SAMPLES, 11)        \
	X(AVDISCARD_ALL, 48)                   \
	X(AV_DISPOSITION_ATTACHED_PIC, 0x400)  \
	X(AVSEEK_SIZE, 0x10000)                \
	X(AVSEEK_FORCE, 0x20000)               \
	X(AVERROR_EOF, -0x20464f45)            \
	X(AV_LOG_ERROR, 16)                    \
	X(AV_PKT_FLAG_KEY, 1)                  \
	X(AV_PKT_FLAG_CORRUPT, 2)              \
	X(AV_PKT_FLAG_DISCARD, 4)              \
	X(AV_PKT_DATA_NEW_EXTRADATA, 1)        \
	X(AV_PKT_DATA_DISPLAYMATRIX, 5)        \
	X(AV_INPUT_BUFFER_PADDING_SIZE, 64)    \
	X(PARSER_FLAG_COMPLETE_FRAMES, 1)      \
	X(AV_PICTURE_STRUCTURE_TOP_FIELD, 1)   \
	X(AV_PICTURE_STRUCTURE_BOTTOM_FIELD, 2) \
	X(AV_PICTURE_TYPE_I, 1)                \
	X(AV_PICTURE_TYPE_B, 3)                \
	X(AV_FRAME_FLAG_CORRUPT, 1)            \
	X(AVCOL_RANGE_JPEG, 2)                 \
	X(AV_PIX_FMT_FLAG_PLANAR, 0x10)        \
	X(AV_PIX_FMT_FLAG_RGB, 0x20)           \
	X(AV_PIX_FMT_FLAG_ALPHA, 0x80)

enum {
#define X(name, value) k##name = value,
	CONSTANTS(X)
#undef X
};

// These small structs are the same in all versions too.

struct pixel_format { // the start of AVPixFmtDescriptor
	const char *name;
	uint8_t nb_components, log2_chroma_w, log2_chroma_h;
	uint64_t flags;
	struct {
		int plane, step, offset, shift, depth;
	} comp[4];
};

struct index_entry { // the start of AVIndexEntry
	int64_t pos, timestamp;
	int flags : 2;
	int size : 30;
};

struct side_data { // AVPacketSideData
	uint8_t *data;
	uint64_t size;
	int type;
};
