//go:build cgo

// Floor times libjpeg-turbo decoding whole images to RGB and doing nothing else. The files are read
// before the clock starts.
//
//	floor -threads N -seconds S DIR
package main

/*
#cgo LDFLAGS: -ljpeg
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <jpeglib.h>

typedef struct {
  struct jpeg_decompress_struct info;
  struct jpeg_error_mgr errors;
  jmp_buf escape;
  unsigned char *pixels;
  size_t room;
} decoder;

static void on_error(j_common_ptr info) { longjmp(((decoder *)info)->escape, 1); }
static void on_message(j_common_ptr info, int level) {}

static decoder *new_decoder(void) {
  decoder *d = calloc(1, sizeof *d);
  d->info.err = jpeg_std_error(&d->errors);
  d->errors.error_exit = on_error;
  d->errors.emit_message = on_message;
  jpeg_create_decompress(&d->info);
  return d;
}

static int decode(decoder *d, unsigned char *data, size_t size) {
  j_decompress_ptr info = &d->info;
  if (setjmp(d->escape)) {
    jpeg_abort_decompress(info);
    return 0;
  }
  jpeg_mem_src(info, data, size);
  jpeg_read_header(info, TRUE);
  info->out_color_space = info->num_components == 4 ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(info);
  size_t stride = (size_t)info->output_width * info->output_components;
  if (d->room < stride * info->output_height) d->pixels = realloc(d->pixels, d->room = stride * info->output_height);
  while (info->output_scanline < info->output_height) {
    JSAMPROW rows[16];
    JDIMENSION n = 0;
    for (; n < 16 && info->output_scanline + n < info->output_height; n++) rows[n] = d->pixels + (info->output_scanline + n) * stride;
    jpeg_read_scanlines(info, rows, n);
  }
  jpeg_finish_decompress(info);
  return 1;
}
*/
import "C"

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func main() {
	threads := flag.Int("threads", runtime.GOMAXPROCS(0), "how many threads decode")
	seconds := flag.Float64("seconds", 3, "for how long")
	flag.Parse()
	if flag.NArg() != 1 || *threads < 1 {
		fmt.Fprintln(os.Stderr, "usage: floor [-threads N] [-seconds S] DIR")
		os.Exit(2)
	}
	if err := run(flag.Arg(0), *threads, time.Duration(*seconds*float64(time.Second))); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(dir string, threads int, duration time.Duration) error {
	files, err := readJPEGs(dir)
	if err != nil {
		return err
	}
	var next, decoded atomic.Int64
	var workers sync.WaitGroup
	start, cpuAtStart := time.Now(), cpuSeconds()
	for range threads {
		workers.Go(func() {
			d := C.new_decoder()
			for time.Since(start) < duration {
				file := files[next.Add(1)%int64(len(files))]
				decoded.Add(int64(C.decode(d, (*C.uchar)(&file[0]), C.size_t(len(file))))) //nolint:gocritic // It flags cgo's own code.
			}
		})
	}
	workers.Wait()
	images, seconds, cpu := float64(decoded.Load()), time.Since(start).Seconds(), cpuSeconds()-cpuAtStart
	if images == 0 {
		return errors.New("no image was decoded")
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]float64{
		"images": images, "seconds": seconds, "cpu_seconds": cpu,
		"images_per_second": images / seconds, "cpu_ms_per_image": 1000 * cpu / images,
	})
}

func readJPEGs(dir string) (files [][]byte, err error) {
	err = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.HasPrefix(data, []byte("\xff\xd8\xff")) {
			files = append(files, data)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no JPEG files", dir)
	}
	return files, err
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
