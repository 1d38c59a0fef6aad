package snappy

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	oracle "github.com/klauspost/compress/snappy"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// integers compress to short literals and copies in turn.
func integers(n int) (content []byte) {
	for random := rand.New(rand.NewPCG(1, 2)); n > 0; n-- {
		content = binary.LittleEndian.AppendUint64(content, random.Uint64()>>random.IntN(64))
	}
	return content
}

func TestPrefixGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, want := range [][]byte{integers(50_000), mixture(3*stride, 2*window), make([]byte, 1000), {7}} {
		for _, block := range [][]byte{oracle.Encode(nil, want), encodeNear(want)} {
			in, got := stream.NewReader(iotest.HalfReader(bytes.NewReader(block))), make([]byte, len(want))
			p, err := NewPrefix(in, got)
			for n := 0; n < len(want); {
				if n = min(n+random.IntN(20_000), len(want)); err == nil {
					err = p.Grow(n)
				}
				if err != nil || !bytes.Equal(got[:n], want[:n]) {
					t.Fatalf("the first %d bytes of %d differ: %v", n, len(want), err)
				}
				if n < len(want)/2 && in.Offset() == int64(len(block)) {
					t.Fatalf("%d bytes of %d took the whole block", n, len(want))
				}
			}
		}
	}
}

func FuzzPrefix(f *testing.F) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, block := range [][]byte{oracle.Encode(nil, integers(100)), oracle.Encode(nil, mixture(2000, 500))} {
		f.Add(block)
		f.Add(block[:len(block)/2])
		for range 100 {
			damaged := bytes.Clone(block)
			damaged[random.IntN(len(block))] = byte(random.Uint32())
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := oracle.DecodedLen(block)
		if err != nil || size > window {
			return
		}
		in, memory := stream.FromBytes(block), make([]byte, size+64)
		p, err := NewPrefix(in, memory[:size])
		if err == nil {
			err = p.Grow(size)
		}
		if !bytes.Equal(memory[size:], make([]byte, 64)) {
			t.Error("it wrote past the content")
		}
		want, wantErr := oracle.DecodeStrict(nil, block)
		if wantErr == nil && (err != nil || !bytes.Equal(memory[:size], want)) {
			t.Errorf("got %q, %v; want %q", memory[:size], err, want)
		} else if wantErr != nil && err == nil && in.Buffered() == 0 {
			t.Errorf("it accepts a block that gives %v", wantErr)
		}
	})
}
