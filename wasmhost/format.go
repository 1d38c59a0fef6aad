package wasmhost

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// maxHeader is small because a header is held for each file, and is sent with each record.
const maxHeader = 64 << 10

// Formats returns the module's sources, under their bare names. They work until Close.
func (p *Plugin) Formats() []op.Format {
	var formats []op.Format
	for i, spec := range p.specs {
		if spec.Kind != op.Reader {
			continue
		}
		formats = append(formats, op.Format{Spec: spec, Code: p.code, Bind: func(params op.Params) (op.FormatReader, error) {
			setup, err := p.checkedSetup(i, op.Config{ID: op.SourceStep, Params: params})
			return formatReader{kernel{{plugin: p, spec: &p.specs[i], setup: setup}}}, err
		}})
	}
	return formats
}

func checkSource(spec op.Spec) error {
	switch {
	case len(spec.Extensions) == 0 || slices.Contains(spec.Extensions, ""):
		return errors.New("a source needs the `extensions` of its files")
	case strings.Contains(spec.Manifest, "/"):
		return fmt.Errorf("its manifest must be a file's name, not the path %q", spec.Manifest)
	case !spec.Opaque || len(spec.Reads)+len(spec.Writes) > 0:
		return errors.New("a source must be opaque, with no reads or writes")
	}
	return nil
}

// formatReader runs a source as an opaque map. The fields of a request say what is asked of it.
type formatReader struct{ kernel }

// ask makes one request of a fresh instance, so that what it answers rests on no earlier file.
func (r formatReader) ask(ctx context.Context, name, field string, value record.Value) (*op.Item, error) {
	c := &op.Chunk{Items: make([]op.Item, 1)}
	it := &c.Items[0]
	it.Key = name
	it.Set(field, value)
	if err := runPass(ctx, c, r.kernel, c.Items, true); err != nil {
		return nil, err
	}
	return it, it.Err
}

func (r formatReader) Files(ctx context.Context, name string, manifest []byte) ([]string, error) {
	it, err := r.ask(ctx, name, "manifest", record.NewBytes(manifest))
	if err != nil {
		return nil, err
	}
	files := it.Get("files")
	if files == nil || files.Kind != record.List || slices.ContainsFunc(files.Items, func(v record.Value) bool { return v.Kind != record.String }) {
		return nil, errors.New("the plugin did not reply with `files`, a list of strings")
	}
	names := make([]string, len(files.Items))
	for i, file := range files.Items {
		names[i] = string(file.Data)
	}
	return names, nil
}

func (r formatReader) List(ctx context.Context, name string, file op.RecordFile) ([]byte, error) {
	it, err := r.ask(context.WithValue(ctx, listingKey{}, &listing{file: file}), name, "file", record.NewString(name))
	if err != nil {
		return nil, err
	}
	header := it.Get("header")
	if header == nil || header.Kind != record.Bytes {
		return nil, errors.New("the plugin did not reply with the bytes `header`")
	}
	if len(header.Data) > maxHeader {
		return nil, fmt.Errorf("the plugin gave a header of %d bytes, but the limit is %s", len(header.Data), size(maxHeader))
	}
	return header.Data, nil
}
