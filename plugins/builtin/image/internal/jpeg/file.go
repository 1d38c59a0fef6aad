// Package jpeg decodes any rectangle of a JPEG, to the same pixels as a decode of the whole.
package jpeg

import "github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec"

const endOfImage = 0xd9

// File is a JPEG whose header has been read.
type File struct {
	codec.JPEGHeader
	data []byte
}

// Open reads the header.
func Open(data []byte) (File, error) {
	header, err := codec.ReadJPEGHeader(data)
	return File{header, data}, err
}
