package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	images "github.com/cedar-engine/cedar-engine/plugins/builtin/image"
)

func build(version string) Finding {
	detail := fmt.Sprintf("cedar-engine %s, %s, %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return Finding{Name: "engine", Status: OK, Detail: detail}
}

func jpegDecoder(context.Context) Finding {
	support := images.Supported()
	if !support.FastJPEG {
		return Finding{"JPEG", Warning, "this build lacks libjpeg-turbo, so it is slow and differs from Pillow", "install it, and build with CGO_ENABLED=1"}
	}
	if !support.OwnHuffman {
		detail := support.JPEG + " with its own Huffman decoder, which is slower and has no seek index: the engine's was not tested with this version"
		return Finding{"JPEG", Warning, detail, "install a wheel, or build with a version that docs/reference/images.md lists"}
	}
	return Finding{Name: "JPEG", Status: OK, Detail: support.JPEG + ", with the engine's Huffman decoder"}
}

func videoDecoder(ctx context.Context) Finding {
	const name = "FFmpeg"
	library, err := ffmpeg.Find()
	if err != nil {
		return Finding{name, Absent, "needed only for video, Opus, AAC and AVIF", err.Error()}
	}
	helper, err := ffmpeg.Start(ctx, library)
	if err != nil {
		return Finding{name, Warning, err.Error(), ffmpeg.InstallAdvice}
	}
	defer helper.Close()
	detail := fmt.Sprintf("%s (%s) in %s", helper.Release, library.Version, filepath.Dir(library.Path))
	if missing := helper.Missing(); len(missing) > 0 {
		return Finding{name, Warning, detail + " cannot decode " + strings.Join(missing, ", "), "run `pip install av`"}
	}
	return Finding{Name: name, Status: OK, Detail: detail}
}

func vectorUnit(context.Context) Finding {
	vectors := images.Supported().Vectors
	if vectors == "" {
		return Finding{Name: "CPU", Status: Warning, Detail: "no AVX2 or NEON in use, so image steps give the same results more slowly"}
	}
	return Finding{Name: "CPU", Status: OK, Detail: vectors}
}

func stateFolder(context.Context) Finding {
	const name = "cache folder"
	dir := storage.CacheDir()
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return Finding{name, Warning, fmt.Sprintf("%s: %v, so each start is slower", dir, err), "set CEDAR_CACHE_DIR to a folder that you can write to"}
	}
	return Finding{Name: name, Status: OK, Detail: dir}
}

const testDocument = `
source: {files: {path: gray.jpg}}
steps:
  - {image.decode: {}, field: data}
  - {image.resize: {size: 8}, field: data}
  - batch: {size: 1}
`

func smallPipeline(ctx context.Context) Finding {
	const name = "test pipeline"
	detail, err := runSmallPipeline(ctx)
	if err != nil {
		return Finding{Name: name, Status: Failed, Detail: err.Error()}
	}
	return Finding{Name: name, Status: OK, Detail: detail}
}

func runSmallPipeline(ctx context.Context) (string, error) {
	const side, level = 32, 128 // which JPEG holds exactly
	dir, err := os.MkdirTemp("", "cedar-doctor")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	gray := &image.Gray{Pix: bytes.Repeat([]byte{level}, side*side), Stride: side, Rect: image.Rect(0, 0, side, side)}
	var file bytes.Buffer
	if err := errors.Join(jpeg.Encode(&file, gray, nil), os.WriteFile(filepath.Join(dir, "gray.jpg"), file.Bytes(), 0o600)); err != nil {
		return "", err
	}
	doc, err := engine.Parse([]byte(testDocument), filepath.Join(dir, "test.yaml"))
	if err != nil {
		return "", err
	}
	loader, err := engine.Open(ctx, doc, engine.Options{WorldSize: 1, Epochs: 1})
	if err != nil {
		return "", err
	}
	defer loader.Close()
	batch, err := loader.Next(ctx)
	if err != nil {
		return "", err
	}
	defer batch.Release()
	if got := batch.Get("data"); got == nil || !bytes.Equal(got.Data, gray.Pix[:8*8*3]) {
		return "", errors.New("a plain grey JPEG came out with other pixels")
	}
	stats := loader.Stats()
	return fmt.Sprintf("ran, with up to %d workers and %s", stats.Workers, humanize.IBytes(uint64(stats.MemoryBudget))), nil
}
