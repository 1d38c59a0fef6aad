//go:build cgo && linux && (amd64 || arm64)

// Lists the packets of one stream: their times, and where their bytes lie in the file.

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "helper.h"

// The file as the demuxer sees it. All its bytes come from the engine.
struct file {
	int64_t size, position;
	struct window windows[2]; // the last that was fetched, and the one before it
	// If set, reads of this stream's next packet are only pretended.
	void *pretending;
	int next_packet;
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// fetch copies a range that lies within the file.
static bool fetch(struct file *f, uint8_t *to, int64_t offset, int64_t length) {
	while (length > 0) {
		struct window *w = f->windows;
		while (w < f->windows + 2 && (offset < w->offset || offset >= w->offset + w->length)) {
			w++;
		}
		if (w == f->windows + 2) {
			emit(READ, &(struct window){.offset = offset, .length = length}, sizeof(struct window));
			f->windows[1] = f->windows[0];
			f->windows[0] = await_resume();
			if (f->windows[0].length == 0) {
				return false;
			}
			begin_packet(packet_in_work);
			continue;
		}
		int64_t n = least(length, w->offset + w->length - offset);
		memcpy(to, input + w->at + (offset - w->offset), n);
		to += n;
		offset += n;
		length -= n;
	}
	return true;
}

static bool is_pretended(struct file *f, int64_t length) {
	const struct index_entry *entry = f->pretending ? av.avformat_index_get_entry(f->pretending, f->next_packet) : NULL;
	return entry && f->position >= entry->pos && f->position + length - entry->pos <= entry->size;
}

static int read_file(void *opaque, uint8_t *to, int length) {
	struct file *f = opaque;
	if (f->position >= f->size) {
		return kAVERROR_EOF;
	}
	length = least(length, f->size - f->position);
	if (!is_pretended(f, length) && !fetch(f, to, f->position, length)) {
		return -EIO;
	}
	f->position += length;
	return length;
}

static int64_t seek_file(void *opaque, int64_t offset, int whence) {
	struct file *f = opaque;
	if (whence & kAVSEEK_SIZE) {
		return f->size;
	}
	if ((whence & ~kAVSEEK_FORCE) != SEEK_SET || offset < 0) {
		return -EINVAL;
	}
	return f->position = offset;
}

// holds reports whether the file has these bytes at offset, by a look at both their ends.
static bool holds(struct file *f, int64_t offset, const uint8_t *data, int64_t size) {
	uint8_t have[32];
	int64_t n = least(size, sizeof have);
	return offset >= 0 && offset <= f->size - size && fetch(f, have, offset, n) && !memcmp(have, data, n) &&
	       fetch(f, have, offset + size - n, n) && !memcmp(have, data + size - n, n);
}

// locate finds a packet's bytes. Matroska gives the position of their block, which may hold several packets and
// may leave out the first bytes of each.
static bool locate(struct file *f, struct packet *p, const uint8_t *data, int64_t last_end) {
	enum { LONGEST_PREFIX = 7, LONGEST_BLOCK_HEADER = 64 };
	for (int64_t stripped = 0; stripped <= LONGEST_PREFIX && stripped <= p->size; stripped++) {
		for (int skipped = 0; skipped <= LONGEST_BLOCK_HEADER; skipped++) {
			int64_t offset = skipped < LONGEST_BLOCK_HEADER ? p->offset + skipped : last_end;
			if (holds(f, offset, data + stripped, p->size - stripped)) {
				memcpy(&p->prefix, data, stripped);
				p->prefix |= stripped << 56;
				p->offset = offset;
				p->size -= stripped;
				return true;
			}
		}
	}
	return false;
}

// A parser reads the headers of pictures, for the codecs that may store those out of order.
struct parser {
	void *state, *context;
};

static struct parser open_parser(const void *parameters) {
	int codec = MEMBER(int, parameters, AVCodecParameters, codec_id);
	const char *name = av.avcodec_get_name(codec);
	struct parser p = {0};
	if (strcmp(name, "h264") && strcmp(name, "hevc") && strcmp(name, "mpeg4")) {
		return p;
	}
	p.context = av.avcodec_alloc_context3(NULL);
	if (p.context && av.avcodec_parameters_to_context(p.context, parameters) >= 0 && (p.state = av.av_parser_init(codec))) {
		MEMBER(int, p.state, AVCodecParserContext, flags) |= kPARSER_FLAG_COMPLETE_FRAMES;
	}
	return p;
}

static void parse(struct parser parser, struct packet *p, const uint8_t *data) {
	uint8_t *parsed;
	int parsed_size;
	logging = false;
	av.av_parser_parse2(parser.state, parser.context, &parsed, &parsed_size, data, p->size, 0, 0, 0);
	logging = true;
	int type = MEMBER(int, parser.state, AVCodecParserContext, pict_type);
	int structure = MEMBER(int, parser.state, AVCodecParserContext, picture_structure);
	p->flags |= PARSED | (type == kAV_PICTURE_TYPE_I ? INTRA : 0) | (type == kAV_PICTURE_TYPE_B ? BIDIRECTIONAL : 0);
	if (structure == kAV_PICTURE_STRUCTURE_TOP_FIELD || structure == kAV_PICTURE_STRUCTURE_BOTTOM_FIELD) {
		p->flags |= FIELD;
	}
	p->picture_number = MEMBER(int, parser.state, AVCodecParserContext, output_picture_number);
	p->width = MEMBER(int, parser.state, AVCodecParserContext, width);
	p->height = MEMBER(int, parser.state, AVCodecParserContext, height);
}

static const int32_t *display_matrix(const void *stream, const void *parameters) {
	const size_t matrix_size = 9 * sizeof(int32_t);
	// FFmpeg 6.1 moved it to the codec's parameters.
	if (av.avcodec_version() < (60 << 16 | 30 << 8)) {
		size_t size = 0;
		const void *data = av.av_stream_get_side_data(stream, kAV_PKT_DATA_DISPLAYMATRIX, &size);
		return size >= matrix_size ? data : NULL;
	}
	const struct side_data *all = MEMBER(struct side_data *, parameters, AVCodecParameters, coded_side_data);
	for (int i = 0; i < MEMBER(int, parameters, AVCodecParameters, nb_coded_side_data); i++) {
		if (all[i].type == kAV_PKT_DATA_DISPLAYMATRIX && all[i].size >= matrix_size) {
			return (const int32_t *)all[i].data;
		}
	}
	return NULL;
}

static void emit_stream(const void *stream) {
	const void *from = MEMBER(void *, stream, AVStream, codecpar);
	const int *time_base = &MEMBER(int, stream, AVStream, time_base);
	struct stream s = {
		.parameters = {
			.tag = MEMBER(uint32_t, from, AVCodecParameters, codec_tag),
			.width = MEMBER(int, from, AVCodecParameters, width),
			.height = MEMBER(int, from, AVCodecParameters, height),
			.field_order = MEMBER(int, from, AVCodecParameters, field_order),
			.range = MEMBER(int, from, AVCodecParameters, color_range),
			.primaries = MEMBER(int, from, AVCodecParameters, color_primaries),
			.transfer = MEMBER(int, from, AVCodecParameters, color_trc),
			.matrix = MEMBER(int, from, AVCodecParameters, color_space),
			.siting = MEMBER(int, from, AVCodecParameters, chroma_location),
			.media_type = MEMBER(int, from, AVCodecParameters, codec_type),
			.sample_rate = MEMBER(int, from, AVCodecParameters, sample_rate),
			.channels = MEMBER(int, from, AVCodecParameters, channels),
		},
		.time_base = {time_base[0], time_base[1]},
	};
	snprintf(s.parameters.codec, NAME_SIZE, "%s", av.avcodec_get_name(MEMBER(int, from, AVCodecParameters, codec_id)));
	const int32_t *display = display_matrix(stream, from);
	for (int i = 0; display && i < 9; i++) {
		s.display[i] = display[i];
	}
	emit(STREAM, &s, sizeof s);
	emit(EXTRADATA, MEMBER(void *, from, AVCodecParameters, extradata), MEMBER(int, from, AVCodecParameters, extradata_size));
}

// choose_stream returns the number of the first stream of a type that is no cover picture, or -1. It turns the others off.
static int choose_stream(void *format, int type) {
	int chosen = -1;
	for (int i = 0; i < MEMBER(int, format, AVFormatContext, nb_streams); i++) {
		void *stream = MEMBER(void **, format, AVFormatContext, streams)[i];
		bool fits = MEMBER(int, MEMBER(void *, stream, AVStream, codecpar), AVCodecParameters, codec_type) == type &&
		            !(MEMBER(int, stream, AVStream, disposition) & kAV_DISPOSITION_ATTACHED_PIC);
		if (fits && chosen < 0) {
			chosen = i;
		} else {
			MEMBER(int, stream, AVStream, discard) = kAVDISCARD_ALL;
		}
	}
	return chosen;
}

// A listing is the state of the walk through one stream.
struct listing {
	struct file *file;
	struct parser parser;
	int64_t count, bytes, last_block, last_end;
	int64_t delay;  // Before FFmpeg 8, Matroska's is told only here, and not with the first packet.
	bool reads_all; // Only an Opus packet's own bytes say how long it lasts.
};

static bool list_packet(struct listing *l, const void *packet) {
	const uint8_t *data = MEMBER(uint8_t *, packet, AVPacket, data);
	int flags = MEMBER(int, packet, AVPacket, flags);
	struct packet p = {
		.pts = MEMBER(int64_t, packet, AVPacket, pts),
		.dts = MEMBER(int64_t, packet, AVPacket, dts),
		.duration = MEMBER(int64_t, packet, AVPacket, duration),
		.offset = MEMBER(int64_t, packet, AVPacket, pos),
		.size = MEMBER(int, packet, AVPacket, size),
		.flags = (flags & kAV_PKT_FLAG_KEY ? KEY : 0) | (flags & kAV_PKT_FLAG_DISCARD ? DISCARD : 0),
	};
	if (flags & kAV_PKT_FLAG_CORRUPT) {
		return fail("packet %lld is incomplete", (long long)l->count);
	}
	if (!l->file->pretending && p.size > 0) {
		p.flags |= SEEN;
		p.first = data[0] | (p.size > 1 ? data[1] << 8 : 0);
		p.last = data[p.size - 1];
		if (l->parser.state) {
			parse(l->parser, &p, data);
		}
		int64_t block = p.offset;
		if (l->count > 0 && block == l->last_block) {
			p.offset = l->last_end;
		}
		l->last_block = block;
		if (!locate(l->file, &p, data, l->last_end)) {
			return fail("the container compresses or encrypts its packets");
		}
	}
	size_t size;
	const uint8_t *extradata = av.av_packet_get_side_data(packet, kAV_PKT_DATA_NEW_EXTRADATA, &size);
	if (extradata) {
		emit(EXTRADATA, extradata, size);
	}
	const uint32_t *trim = (const uint32_t *)av.av_packet_get_side_data(packet, kAV_PKT_DATA_SKIP_SAMPLES, &size);
	if (trim && size >= 2 * sizeof *trim) {
		p.skip = trim[0];
		p.padding = trim[1];
	}
	if (l->count == 0 && p.skip == 0) {
		p.skip = l->delay;
	}
	emit(PACKET, &p, sizeof p);
	l->count++;
	l->bytes += p.size;
	l->last_end = p.offset + p.size;
	return true;
}

// head_is_read says that enough packets were parsed to judge whether their times can be trusted.
static bool head_is_read(const struct listing *l) {
	return !l->parser.state || l->count >= 64 || (l->count >= 8 && l->bytes > 128 << 10);
}

static bool list_packets(struct listing *l, const struct scan *request, void *format, int number) {
	static void *packet;
	if (!packet && !(packet = av.av_packet_alloc())) {
		return fail("out of memory");
	}
	void *stream = MEMBER(void **, format, AVFormatContext, streams)[number];
	// MP4's header says all that is needed of most packets, but the demuxer tells it only by reading them.
	bool is_mp4 = !strcmp(request->demuxer, "mov");
	MEMBER(int, MEMBER(void *, format, AVFormatContext, pb), AVIOContext, direct) = is_mp4;
	int error;
	for (;;) {
		if (l->count > request->most_packets || av.avformat_index_get_entries_count(stream) > request->most_packets) {
			return fail("it has over %lld packets, which is the limit", (long long)request->most_packets);
		}
		begin_packet(l->count);
		l->file->pretending = is_mp4 && !l->reads_all && head_is_read(l) ? stream : NULL;
		l->file->next_packet = l->count;
		if ((error = av.av_read_frame(format, packet)) < 0) {
			break;
		}
		bool listed = MEMBER(int, packet, AVPacket, stream_index) != number || list_packet(l, packet);
		av.av_packet_unref(packet);
		if (!listed) {
			return false;
		}
	}
	if (error != kAVERROR_EOF) {
		return fail("packet %lld: %s", (long long)l->count, describe(error));
	}
	int indexed = av.avformat_index_get_entries_count(stream);
	return l->count >= indexed || fail("only %lld of the %d packets in its index are there", (long long)l->count, indexed);
}

static bool scan_format(struct file *file, const struct scan *request, void *format) {
	int number = choose_stream(format, request->media_type);
	if (number < 0) {
		return true;
	}
	void *stream = MEMBER(void **, format, AVFormatContext, streams)[number];
	emit_stream(stream);
	struct listing l = {.file = file, .parser = open_parser(MEMBER(void *, stream, AVStream, codecpar))};
	void *parameters = MEMBER(void *, stream, AVStream, codecpar);
	l.delay = strcmp(request->demuxer, "matroska") ? 0 : MEMBER(int, parameters, AVCodecParameters, initial_padding);
	if (!strcmp(av.avcodec_get_name(MEMBER(int, parameters, AVCodecParameters, codec_id)), "opus")) {
		l.reads_all = true;
		// The demuxer counts padding at this rate, which the file may give as that of the encoder's input.
		MEMBER(int, parameters, AVCodecParameters, sample_rate) = 48000;
	}
	bool succeeded = list_packets(&l, request, format, number);
	av.av_parser_close(l.parser.state);
	av.avcodec_free_context(&l.parser.context);
	return succeeded;
}

bool scan_file(const struct scan *request) {
	enum { BUFFER_SIZE = 4096 };
	const void *demuxer = av.av_find_input_format(request->demuxer);
	if (!demuxer) {
		return fail("this build of FFmpeg has no demuxer %s", request->demuxer);
	}
	struct file file = {.size = request->file_size};
	void *io = av.avio_alloc_context(av.av_mallocz(BUFFER_SIZE), BUFFER_SIZE, 0, &file, read_file, NULL, seek_file);
	void *format = av.avformat_alloc_context();
	if (!io || !format) {
		return fail("out of memory");
	}
	MEMBER(void *, format, AVFormatContext, pb) = io;
	// With no protocol and no other demuxer, nothing in a file can make FFmpeg open another.
	av.av_opt_set(format, "protocol_whitelist", "none", 0);
	av.av_opt_set(format, "format_whitelist", request->demuxer, 0);
	// Packets must come as the file has them.
	av.av_opt_set(format, "fflags", "+noparse+nofillin", 0);

	int error = av.avformat_open_input(&format, "", demuxer, NULL);
	bool succeeded = error < 0 ? fail("its header: %s", describe(error)) : scan_format(&file, request, format);
	av.avformat_close_input(&format);
	av.av_free(MEMBER(void *, io, AVIOContext, buffer));
	av.avio_context_free(&io);
	return succeeded;
}
