package wasmhost_test

import (
	"bytes"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
	"github.com/cedar-engine/cedar-engine/wasmhost/internal/wasmtest"
)

func TestCExample(t *testing.T) {
	m, err := wasmhost.Stamp(t.Context(), wasmtest.C(t, "../examples/plugins/c-invert/invert.c"), wasmhost.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := wasmhost.Load(t.Context(), m, wasmhost.Options{CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	s, err := p.Provider().Operators[0].Bind(op.Config{ID: "a", In: record.Schema{Open: true}})
	if err != nil {
		t.Fatal(err)
	}
	f, _ := s.Fuser.Fuse([]*op.Step{s, s, s})
	c := &op.Chunk{Items: make([]op.Item, 1)}
	c.Items[0].Set("image", record.NewTensor([]uint8{0, 1, 200}, 1, 1, 3))
	if err := f.Kernel.Run(t.Context(), c); err != nil || !bytes.Equal(c.Items[0].Get("image").Data, []byte{255, 254, 55}) {
		t.Fatal(err, c.Items[0])
	}
}
