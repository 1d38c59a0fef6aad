package snappy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	oracle "github.com/klauspost/compress/snappy"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// mixture has noise, runs, and repeats from up to reach bytes back.
func mixture(size, reach int) (content []byte) {
	noise := rand.NewChaCha8([32]byte{})
	for random := rand.New(noise); len(content) < size; {
		part := make([]byte, 1+random.IntN(1<<random.IntN(13)))
		_, _ = noise.Read(part)
		content = append(content, part...)
		for distance, n := 1+random.IntN(min(len(content), 1+reach>>random.IntN(16))), random.IntN(200); n > 0; n-- {
			content = append(content, content[len(content)-distance])
		}
	}
	return content
}

// encodeNear compresses fragments apart, as the reference encoder does, though these straddle the strides.
func encodeNear(content []byte) []byte {
	block := binary.AppendUvarint(nil, uint64(len(content)))
	for fragment := range slices.Chunk(content, window-1000) {
		encoded := oracle.Encode(nil, fragment)
		_, n := binary.Uvarint(encoded)
		block = append(block, encoded[n:]...)
	}
	return block
}

func decode(block []byte, split func(io.Reader) io.Reader) ([]byte, error) {
	in := stream.NewReader(split(io.MultiReader(bytes.NewReader(block), bytes.NewReader([]byte("what follows")))))
	return io.ReadAll(NewReader(in, int64(len(block))))
}

func TestLongBlocks(t *testing.T) {
	near := mixture(3*stride, window/2)
	for _, split := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader} {
		if got, err := decode(encodeNear(near), split); err != nil || !bytes.Equal(got, near) {
			t.Errorf("got %d bytes of %d, or other ones: %v", len(got), len(near), err)
		}
	}
	if _, err := decode(oracle.Encode(nil, append(near, near[:5000]...)), iotest.HalfReader); !errors.Is(err, ErrFarCopy) {
		t.Errorf("a far copy gives %v", err)
	}
}

func FuzzReader(f *testing.F) {
	block := oracle.Encode(nil, mixture(2000, 500))
	for _, seed := range [][]byte{block, block[:len(block)/2], {}, {0}, {5, 0, 'a', 1, 1}, {5, 0, 'a', 1, 2}, {2, 0, 'a', 3, 1, 0, 0, 0}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		got, err := decode(block, iotest.HalfReader)
		if size, sizeErr := oracle.DecodedLen(block); sizeErr != nil || size > window {
			return
		}
		if want, wantErr := oracle.DecodeStrict(nil, block); wantErr == nil && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		} else if size, _ := oracle.DecodedLen(block); err == nil && len(got) != size {
			t.Errorf("got %d bytes of %d, and no error", len(got), size)
		}
	})
}
