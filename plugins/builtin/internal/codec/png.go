package codec

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"io"
	"iter"
	"strings"
)

const pngHeader = 8

// pngChunks yields each whole chunk, from its length to its checksum, by name.
func pngChunks(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := data[pngHeader:]; len(rest) >= 12; {
			size := 12 + int64(binary.BigEndian.Uint32(rest))
			if size > int64(len(rest)) || !yield(string(rest[4:8]), rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// decodePNG shows the decoder only the chunks that make the pixels, and an end. Like Pillow, it so
// reads a file that lacks its last chunk or has damaged text after the pixels.
func decodePNG(data []byte) (image.Image, error) {
	parts := []io.Reader{bytes.NewReader(data[:pngHeader])}
	for name, chunk := range pngChunks(data) {
		if name == "IEND" {
			break
		}
		if name == "IHDR" || name == "PLTE" || name == "tRNS" || name == "IDAT" {
			parts = append(parts, bytes.NewReader(chunk))
		}
	}
	m, err := png.Decode(io.MultiReader(append(parts, strings.NewReader(pngEnd))...))
	if err != nil && !bytes.Contains(data, []byte(pngEnd)) {
		err = io.ErrUnexpectedEOF
	}
	return m, err
}

const pngEnd = "\x00\x00\x00\x00IEND\xae\x42\x60\x82"
