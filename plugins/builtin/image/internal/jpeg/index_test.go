//go:build cgo

package jpeg

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image/internal/jpegtest"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

type kept map[[16]byte][]byte

func (k kept) Get(key [16]byte) []byte        { return k[key] }
func (k kept) HasRoom() bool                  { return true }
func (k kept) Put(key [16]byte, index []byte) { k[key] = bytes.Clone(index) }

// testWorkspace is for all files in turn, as a worker's is.
var testWorkspace = record.NewAligned(workspaceBase + largestPooled)

// anySize is that of an index with marks at any distance, however small the file is.
func anySize(rng *op.Rand, f File) int {
	return checksumSize + markSize*(1+f.Height/8)*(1+rng.Below(8))
}

// indexOf decodes a corner, and returns the index that this leaves.
func indexOf(f File, size int) []byte {
	indexes := kept{}
	f.Indexes = indexes
	_, _ = f.decodeByIndex(pixel.Rect{Width: 1, Height: 1}, record.NewAligned, testWorkspace, size)
	return indexes[xxh3.Hash128(f.data).Bytes()]
}

func anyMarks(rng *op.Rand, f File) []byte { return indexOf(f, anySize(rng, f))[checksumSize:] }

func openForm(t *testing.T, rng *op.Rand, form jpegtest.Form) File {
	f, err := Open(jpegtest.Encode(rng, form))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func pixelsOf(t *testing.T, f File, marks []byte) []byte {
	v, err := f.decode(f.bounds(), record.NewAligned, testWorkspace, &seekIndex{marks: marks})
	if err != nil {
		t.Fatal(err)
	}
	return v.Data
}

func TestEverySequentialFileOfUpToThreeComponentsGetsAnIndex(t *testing.T) {
	if !OwnHuffman() {
		t.Fatalf("%s is not among the tested versions", Library())
	}
	for seed := range uint64(300) {
		rng := op.NewRand(seed, 0)
		form := jpegtest.AnyForm(&rng, 200, 40)
		marks := anyMarks(&rng, openForm(t, &rng, form))
		if want := !form.Progressive && form.Channels <= 3; (len(marks) > 0) != want {
			t.Errorf("%+v has %d bytes of marks", form, len(marks))
		}
	}
}

// Coarser quantization tables than the encoder's give samples far out of range, and then sums that overflow.
func TestWildCoefficientsGiveLibjpegsPixels(t *testing.T) {
	for seed := range uint64(200) {
		rng := op.NewRand(seed, 0)
		form := jpegtest.AnyForm(&rng, 64, 32)
		form.Progressive = false
		data := jpegtest.Encode(&rng, form)
		const header = 5
		table, factor := data[bytes.Index(data, []byte{0xff, 0xdb})+header:][:64], 1<<rng.Below(8)
		for i, step := range table {
			table[i] = byte(min(int(step)*(1+rng.Below(factor)), 255))
		}
		checkRegions(t, &rng, data, []any{seed, form})
	}
}

func TestAFirstDecodeOfACornerIndexesTheWholeFileInUnder3Percent(t *testing.T) {
	rng := op.NewRand(1, 0)
	f := openForm(t, &rng, jpegtest.Form{Width: 400, Height: 300, Channels: 3, Quality: 95, Noise: 64, Sampling: [2]int{1, 1}})
	want := pixelsOf(t, f, nil)
	marks := indexOf(f, f.IndexSize())[checksumSize:]
	if len(marks) < len(f.data)/100 || len(marks) > len(f.data)*3/100 {
		t.Errorf("%d bytes have %d bytes of marks", len(f.data), len(marks))
	}

	// The last rows need nothing of the first half of the file.
	f.data = bytes.Clone(f.data)
	clear(f.data[1000 : len(f.data)/2])
	got, err := f.decode(pixel.Rect{Y: 299, Width: 400, Height: 1}, record.NewAligned, testWorkspace, &seekIndex{marks: marks})
	if err != nil || !bytes.HasSuffix(want, got.Row(0)) {
		t.Errorf("the last row differs: %v", err)
	}
}

func TestAStaleOrDamagedIndexChangesNoPixel(t *testing.T) {
	const size = 100
	rng := op.NewRand(1, 0)
	form := jpegtest.Form{Width: 90, Height: 24, Channels: 3, Quality: 90, Noise: 64, Sampling: [2]int{1, 1}}
	f, other := openForm(t, &rng, form), openForm(t, &rng, form)
	want, good, wrong := pixelsOf(t, f, nil), indexOf(f, size), [][]byte{indexOf(other, size)}
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1 << (i % 8)
		wrong = append(wrong, flipped, good[:i])
	}
	for _, index := range wrong {
		f.Indexes = kept{xxh3.Hash128(f.data).Bytes(): index}
		if got, err := f.decodeByIndex(f.bounds(), record.NewAligned, testWorkspace, size); err != nil || !bytes.Equal(got.Data, want) {
			t.Fatalf("%x passed for %x: %v", index, good, err)
		}
	}
}

// checkWrongMarks asks only that the decoder returns, since the checksum is what keeps such marks from it.
func checkWrongMarks(rng *op.Rand, data, marks []byte) {
	f, err := Open(data)
	if err != nil || f.Width*f.Height > 1<<18 || len(data) > largestPooled {
		return
	}
	r := pixel.Rect{X: rng.Below(f.Width), Y: rng.Below(f.Height)}
	r.Width, r.Height = f.Width-r.X, f.Height-r.Y
	_, _ = f.decode(r, record.NewAligned, testWorkspace, &seekIndex{marks: marks})
}

func FuzzMarks(f *testing.F) {
	for seed := range uint64(40) {
		rng := op.NewRand(seed, 0)
		file, _ := Open(jpegtest.Encode(&rng, jpegtest.AnyForm(&rng, 90, 40)))
		marks := append(anyMarks(&rng, file), make([]byte, markSize)...)
		marks[rng.Below(len(marks))] ^= 0xff
		f.Add(jpegtest.Damage(&rng, file.data), marks, seed)
	}
	f.Fuzz(func(_ *testing.T, data, marks []byte, seed uint64) {
		checkWrongMarks(new(op.NewRand(seed, 0)), data, marks)
	})
}

func TestTheFrozenIndexStillServes(t *testing.T) {
	const name = "9e86a4ba58df8bf6061d1155aebd0648"
	data, _ := os.ReadFile(filepath.Join("testdata", "v1", "file.jpg"))
	index, _ := os.ReadFile(filepath.Join("testdata", "v1", name))
	f, err := Open(data)
	if err != nil {
		t.Fatal(err)
	}
	hash := xxh3.Hash128(data)
	marks := checkedMarks(index, hash)
	if fmt.Sprintf("%x", hash.Bytes()) != name || len(marks) == 0 || !bytes.Equal(pixelsOf(t, f, marks), pixelsOf(t, f, nil)) {
		t.Errorf("its %d bytes of marks do not give the file's pixels", len(marks))
	}
}
