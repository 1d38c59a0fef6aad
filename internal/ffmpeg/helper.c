//go:build cgo && linux && (amd64 || arm64)

// The helper's start, its side of the socket, and its time limit.

#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "helper.h"

// These are as in launch.go.
enum { SOCKET_FD = 3, MEMORY_FD = 4, EXIT_STUCK = 3 };

enum { MOST_LOGGED = 64, LARGEST_REQUEST = 64 << 10 };

uint8_t *input, *output;
int64_t packet_in_work;
bool logging = true;

static uint8_t unsent[64 << 10];
static size_t unsent_size;
static time_t last_sent;
static int logged;
static atomic_uint progress;

static time_t seconds(clockid_t clock) {
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec;
}

// transfer ends the process once the engine is gone.
static void transfer(bool sending, void *data, size_t size) {
	while (size > 0) {
		ssize_t n = sending ? write(SOCKET_FD, data, size) : read(SOCKET_FD, data, size);
		if (n > 0) {
			data = (char *)data + n;
			size -= n;
		} else if (n == 0 || errno != EINTR) {
			_exit(0);
		}
	}
}

static void flush(void) {
	transfer(true, unsent, unsent_size);
	unsent_size = 0;
	last_sent = seconds(CLOCK_MONOTONIC_COARSE);
}

static void put(const void *data, size_t size) {
	if (unsent_size + size > sizeof unsent) {
		flush();
		transfer(true, (void *)data, size);
		return;
	}
	memcpy(unsent + unsent_size, data, size);
	unsent_size += size;
}

void emit(enum kind kind, const void *body, size_t size) {
	put(&(struct header){kind, size}, sizeof(struct header));
	put(body, size);
}

void emit_text(enum kind kind, int64_t tag, const char *text) {
	put(&(struct header){kind, sizeof tag + strlen(text)}, sizeof(struct header));
	put(&tag, sizeof tag);
	put(text, strlen(text));
}

bool fail(const char *format, ...) {
	char text[512];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	emit(FAILED, text, strlen(text));
	return false;
}

static struct header receive(void *body, size_t capacity) {
	flush();
	struct header header;
	transfer(false, &header, sizeof header);
	if ((size_t)header.size > capacity) {
		abort();
	}
	transfer(false, body, header.size);
	return header;
}

struct window await_resume(void) {
	struct window window = {0};
	receive(&window, sizeof window);
	return window;
}

void begin_packet(int64_t tag) {
	packet_in_work = tag;
	logged = 0;
	atomic_fetch_add_explicit(&progress, 1, memory_order_relaxed);
	// The engine takes a long silence for a hang.
	if (seconds(CLOCK_MONOTONIC_COARSE) > last_sent + 1) {
		flush();
	}
}

static void log_error(void *context, int level, const char *format, va_list arguments) {
	if (logging && (level & 0xff) <= kAV_LOG_ERROR && logged++ < MOST_LOGGED) {
		char text[256];
		vsnprintf(text, sizeof text, format, arguments);
		emit_text(LOGGED, packet_in_work, text);
	}
}

// watch ends the process when the engine hangs up or dies, whatever FFmpeg is doing, and when one packet has taken
// too long. That is CPU time, so a busy or suspended machine fails no sample.
static void *watch(void *limit) {
	unsigned seen = 0;
	time_t since = 0;
	for (;;) {
		if (poll(&(struct pollfd){.fd = SOCKET_FD, .events = POLLRDHUP}, 1, 1000) > 0) {
			_exit(0);
		}
		unsigned now = atomic_load_explicit(&progress, memory_order_relaxed);
		time_t used = seconds(CLOCK_PROCESS_CPUTIME_ID);
		if (now != seen) {
			seen = now;
			since = used;
		} else if (used - since > (intptr_t)limit) {
			_exit(EXIT_STUCK);
		}
	}
}

static int64_t allocated(void) {
#if __GLIBC__ > 2 || __GLIBC_MINOR__ >= 33
	struct mallinfo2 info = mallinfo2();
	return info.arena + info.hblkhd;
#elif defined(__GLIBC__)
	struct mallinfo info = mallinfo();
	return (int64_t)(unsigned)info.arena + (unsigned)info.hblkhd;
#else
	return 0;
#endif
}

static void done(void) {
	emit(DONE, &(int64_t){allocated()}, sizeof(int64_t));
}

static void limit_memory(void) {
	const rlim_t most = 8ull << 30;
	setrlimit(RLIMIT_DATA, &(struct rlimit){most, most});
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	av.av_max_alloc(512 << 20);
#ifdef __GLIBC__
	// The frames of one decoder then serve the next, with no new pages to fault in.
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

// greet sends, as log lines, FFmpeg's version and those of the named decoders that it has.
static void greet(char *decoders) {
	emit_text(LOGGED, 0, av.av_version_info());
	for (char *name; (name = strsep(&decoders, ","));) {
		if (av.avcodec_find_decoder_by_name(name)) {
			emit_text(LOGGED, 0, name);
		}
	}
	done();
}

static bool start(const char *library, intptr_t patience) {
	prctl(PR_SET_NAME, "cedar-decoder");
	pthread_t watcher;
	if ((errno = pthread_create(&watcher, NULL, watch, (void *)patience))) {
		return fail("starting a thread: %m");
	}
	input = mmap(NULL, INPUT_SIZE + OUTPUT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, MEMORY_FD, 0);
	if (input == MAP_FAILED) {
		return fail("mapping shared memory: %m");
	}
	output = input + INPUT_SIZE;
	if (!load_library(library)) {
		return false;
	}
	limit_memory();
	av.av_log_set_callback(log_error);
	return true;
}

static _Noreturn void serve(void) {
	static union {
		struct scan scan;
		struct decoder decoder;
		struct feed packets[LARGEST_REQUEST / sizeof(struct feed)];
	} request;
	for (;;) {
		struct header header = receive(&request, sizeof request);
		begin_packet(-1);
		bool succeeded;
		switch (header.kind) {
		case SCAN:
			succeeded = scan_file(&request.scan);
			break;
		case OPEN:
			succeeded = open_decoder(&request.decoder);
			break;
		case FEED:
			succeeded = feed_decoder(request.packets, header.size / sizeof(struct feed));
			break;
		default:
			abort();
		}
		if (succeeded) {
			done();
		}
	}
}

// enter makes this process a helper, if it was started as one. It runs before the Go runtime starts, so the program
// that holds the engine needs no call in main, and none of its own Go code runs here.
__attribute__((constructor)) static void enter(void) {
	const char *library = getenv("CEDAR_HELPER_LIBRARY"), *patience = getenv("CEDAR_HELPER_SECONDS");
	char *decoders = getenv("CEDAR_HELPER_DECODERS");
	if (!library || !patience || !decoders || getauxval(AT_SECURE)) {
		return;
	}
	if (!start(library, atoi(patience))) {
		flush();
		_exit(1);
	}
	greet(decoders);
	serve();
}
