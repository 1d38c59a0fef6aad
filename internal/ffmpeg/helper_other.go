//go:build !(cgo && linux && (amd64 || arm64))

package ffmpeg

import (
	"errors"
	"os"
)

const hasHelper = false

func newMemory(int64) (*os.File, error) { return nil, errors.ErrUnsupported }
