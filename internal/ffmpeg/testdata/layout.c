// Checks abi.h against FFmpeg's headers, and prints their row of layouts.h:
//
//	cc -I PREFIX/include testdata/layout.c -o layout && ./layout

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <stdio.h>

#include "../abi.h"

#define X(name, value) _Static_assert(name == k##name, #name);
CONSTANTS(X)
#undef X

#define SAME(ours, theirs, member) \
	_Static_assert(offsetof(struct ours, member) == offsetof(theirs, member), #theirs "." #member)
SAME(pixel_format, AVPixFmtDescriptor, nb_components);
SAME(pixel_format, AVPixFmtDescriptor, log2_chroma_w);
SAME(pixel_format, AVPixFmtDescriptor, log2_chroma_h);
SAME(pixel_format, AVPixFmtDescriptor, flags);
SAME(pixel_format, AVPixFmtDescriptor, comp[1].plane);
SAME(pixel_format, AVPixFmtDescriptor, comp[1].step);
SAME(pixel_format, AVPixFmtDescriptor, comp[1].shift);
SAME(pixel_format, AVPixFmtDescriptor, comp[1].depth);
SAME(side_data, AVPacketSideData, size);
SAME(side_data, AVPacketSideData, type);
_Static_assert(sizeof(struct side_data) == sizeof(AVPacketSideData), "AVPacketSideData");

// Before FFmpeg 6.1 the helper asks av_stream_get_side_data, so any member can stand in for these.
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 30, 0)
#define coded_side_data codec_type
#define nb_coded_side_data codec_type
#endif

// FFmpeg 5.0 has only the old member, and 7 only the new one.
#if LIBAVCODEC_VERSION_MAJOR >= 60
#define channels ch_layout.nb_channels
#endif

int main(void) {
	union {
		AVIndexEntry theirs;
		struct index_entry ours;
	} entry = {.theirs = {.pos = 5, .size = 7}};
	if (entry.ours.pos != 5 || entry.ours.size != 7) {
		return 1;
	}
	printf("{%d, %d", LIBAVCODEC_VERSION_MAJOR, LIBAVUTIL_VERSION_MAJOR);
#define X(type, member) printf(", %zu", offsetof(type, member));
	MEMBERS(X)
	puts("},");
}
