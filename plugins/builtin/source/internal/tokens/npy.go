package tokens

import (
	"bytes"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/npy"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// npyHeader describes an array of integers.
type npyHeader struct {
	dtype record.DType
	count int64
}

// readNPY consumes the header of a .npy file. It returns nil if the file is of another kind.
func readNPY(in *stream.Reader) (*npyHeader, error) {
	head, err := in.Peek(npy.Prefix)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if !bytes.HasPrefix(head, []byte(npy.Magic)) {
		return nil, nil
	}
	size, err := npy.Size(head)
	if err != nil {
		return nil, err
	}
	if head, err = in.Peek(size); err == io.EOF {
		return nil, npy.ErrDamaged
	} else if err != nil {
		return nil, err
	}
	header, err := npy.Parse(head[:size])
	if err != nil {
		return nil, err
	}
	dtype, bigEndian := header.DType()
	if dtype < record.Uint8 || dtype > record.Int64 || bigEndian {
		return nil, fmt.Errorf("its elements are %q, but tokens must be little-endian integers", header.Descr)
	}
	return &npyHeader{dtype, header.Count}, in.Skip(int64(size))
}
