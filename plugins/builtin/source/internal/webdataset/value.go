package webdataset

import (
	"archive/tar"
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/array"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
)

// typeOf goes by a field's last extension, as the webdataset library does.
func typeOf(field string, decode bool) record.Type {
	if decode {
		switch field[strings.LastIndexByte(field, '.')+1:] {
		case "cls", "cls2", "class", "count", "index", "inx", "id":
			return record.TensorType(record.Int64, record.NoRole)
		case "npy":
			return record.Type{Kind: record.Tensor}
		case "txt", "text", "transcript":
			return record.Type{Kind: record.String}
		}
	}
	return record.Type{Kind: record.Bytes}
}

// valueOf turns a member's content into a field of a type from typeOf. It lies in data unless it is a tensor.
func valueOf(h *tar.Header, t record.Type, c *op.Chunk, data []byte) (record.Value, error) {
	const (
		remedy  = "; set `decode: false` to read it as bytes"
		misread = "member %s is %.20q, and %s" + remedy
	)
	switch {
	case h.Linkname != "":
		return record.Value{}, fmt.Errorf("member %s is a link; make the shard with tar --dereference --hard-dereference", h.Name)
	case t.DType == record.Int64:
		n, err := strconv.ParseInt(string(bytes.TrimSpace(data)), 10, 64)
		if err != nil {
			return record.Value{}, fmt.Errorf(misread, h.Name, data, "no integer")
		}
		return column.Scalar(c, record.Int64, uint64(n)), nil
	case t.Kind == record.Tensor:
		v, err := array.Decode(c, data)
		if err != nil {
			return v, fmt.Errorf("member %s: %w"+remedy, h.Name, err)
		}
		return v, nil
	case t.Kind == record.String && !utf8.Valid(data):
		return record.Value{}, fmt.Errorf(misread, h.Name, data, "not valid UTF-8")
	}
	return record.Value{Kind: t.Kind, Data: data}, nil
}
