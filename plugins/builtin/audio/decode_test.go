package audio

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

func encodedFiles(t testing.TB) (files [][]byte) {
	paths, _ := filepath.Glob("testdata/*.*")
	for _, path := range paths {
		files = append(files, fileSample(t, path).Fields[0].Value.Data)
	}
	return files
}

func decodeWhole(t *testing.T, data []byte, s *sink) error {
	return decodeFile(t.Context(), media.Input{Data: data}, bitstream.Whole(), s)
}

// sealPages corrects the checksums of Ogg pages, so that damage reaches the decoders.
func sealPages(data []byte) {
	for len(data) > 27 && bytes.HasPrefix(data, []byte("OggS")) {
		size := min(27+int(data[26]), len(data))
		for _, n := range data[27:size] {
			size += int(n)
		}
		if size > len(data) {
			return
		}
		clear(data[22:26])
		var crc uint32
		for _, b := range data[:size] {
			crc ^= uint32(b) << 24
			for range 8 {
				crc = crc<<1 ^ crc>>31*0x04c11db7
			}
		}
		binary.LittleEndian.PutUint32(data[22:], crc)
		data = data[size:]
	}
}

// checkDecoding requires that data never panics a decoder, and gives one result whatever was decoded before.
func checkDecoding(t *testing.T, data []byte) {
	data = bytes.Clone(data)
	sealPages(data)
	first, second := sink{chunk: &op.Chunk{}, limit: 1 << 18}, sink{chunk: &op.Chunk{Memory: dirty{}}, limit: 1 << 18}
	err, again := decodeWhole(t, data, &first), decodeWhole(t, data, &second)
	if (err == nil) != (again == nil) || err == nil && !first.clip.Equal(second.clip) {
		t.Errorf("two decodings differ: %v, %v", err, again)
	}
	span := bitstream.Span{Offset: float64(len(data)%97) / 400, Duration: 0.05}
	part := sink{chunk: &op.Chunk{Memory: dirty{}}, limit: 1 << 18}
	if decodeFile(t.Context(), media.Input{Data: data}, span, &part) == nil && err == nil {
		from, to, _ := span.Samples(first.rate, first.clip.Shape.Dim(1))
		if got := part.clip.Shape.Dim(1); got != to-from {
			t.Errorf("a cut has %d samples, not %d", got, to-from)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range encodedFiles(f) {
		f.Add(data)
	}
	f.Fuzz(checkDecoding)
}

func TestDamagedFiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, whole := range encodedFiles(t) {
		for range 250 {
			data := bytes.Clone(whole)
			for range 1 + rng.IntN(3) {
				data[rng.IntN(1+rng.IntN(len(data)))] ^= 1 << rng.IntN(8)
			}
			checkDecoding(t, data)
		}
	}
}

func TestACutIsAnErrorUnlessOnlyTheEndOfAWAVOrMP3IsMissing(t *testing.T) {
	for i, whole := range encodedFiles(t) {
		all := sink{chunk: &op.Chunk{}, limit: 1 << 18}
		if err := decodeWhole(t, whole, &all); err != nil {
			t.Fatal(err)
		}
		checksummed := bytes.HasPrefix(whole, []byte("OggS")) || bytes.HasPrefix(whole, []byte("fLaC"))
		for size := 0; size < len(whole); size += 1 + size/1000 {
			part := sink{chunk: &op.Chunk{}, limit: 1 << 18}
			if decodeWhole(t, whole[:size], &part) != nil {
				continue
			}
			const threeFrames = 3 * 1152
			if n := part.clip.Shape.Dim(1); checksummed || all.clip.Shape.Dim(1)-n > threeFrames || !bytes.HasPrefix(all.clip.Data, part.clip.Data[:4*n]) {
				t.Fatalf("file %d: its first %d of %d bytes decode, to %d samples", i, size, len(whole), n)
			}
		}
	}
}
