package lzw

import (
	"bytes"
	"compress/lzw"
	"math/rand/v2"
	"testing"
)

func TestDecodeUndoesTheStandardWriter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var table Table
	for range 100 {
		d := Dialect{GIF: true, LiteralBits: 2 + rng.UintN(7)}
		var want []byte
		for size, longest := rng.IntN(40000), 1<<rng.IntN(12); len(want) < size; {
			want = append(want, bytes.Repeat([]byte{byte(rng.IntN(1 << d.LiteralBits))}, 1+rng.IntN(longest))...)
		}
		var packed bytes.Buffer
		w := lzw.NewWriter(&packed, lzw.LSB, int(d.LiteralBits))
		if _, err := w.Write(want); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		for _, n := range []int{len(want), rng.IntN(len(want) + 1)} {
			if got, err := table.Decode(make([]byte, n+Margin), packed.Bytes(), d); err != nil || !bytes.Equal(got, want[:n]) {
				t.Fatalf("%d of %d bytes of %d bits differ: %v", n, len(want), d.LiteralBits, err)
			}
		}
		if _, err := table.Decode(make([]byte, len(want)+1+Margin), packed.Bytes(), d); err == nil {
			t.Fatal("it gave a byte too many")
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x80\x01\xe0\x40\x80\x44\x08\x0c\x06\x80\x80"), false, uint16(9))
	f.Fuzz(func(t *testing.T, src []byte, gif bool, n uint16) {
		d, size := Dialect{GIF: gif, LiteralBits: 8}, int(n)+Margin
		clean, _ := new(Table).Decode(make([]byte, size), src, d)
		if dirty, _ := new(Table).Decode(bytes.Repeat([]byte{7}, size), src, d); !bytes.Equal(clean, dirty) {
			t.Error("the buffer's old bytes show")
		}
	})
}
