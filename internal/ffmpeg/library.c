//go:build cgo && linux && (amd64 || arm64)

// Loads FFmpeg's shared libraries.

#include <dlfcn.h>

#include "helper.h"

struct library av;

static const struct layout layouts[] = {
#include "layouts.h"
};

// The path is libavformat's, which brings the other two.
bool load_library(const char *path) {
	void *handle = dlopen(path, RTLD_LAZY);
	if (!handle) {
		return fail("%s", dlerror());
	}
#define X(result, name, ...)                            \
	if (!(av.name = dlsym(handle, #name))) {            \
		return fail("it has no function %s", #name); \
	}
	FUNCTIONS(X)
#undef X
	av.av_stream_get_side_data = dlsym(handle, "av_stream_get_side_data");

	int format = av.avformat_version() >> 16, codec = av.avcodec_version() >> 16, util = av.avutil_version() >> 16;
	for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
		if (layouts[i].major == format && layouts[i].major == codec && layouts[i].util_major == util) {
			av.layout = layouts[i];
			return true;
		}
	}
	return fail("this engine does not know libavformat %d with libavcodec %d and libavutil %d", format, codec, util);
}

const char *describe(int error) {
	static char text[128];
	av.av_strerror(error, text, sizeof text);
	return text;
}
