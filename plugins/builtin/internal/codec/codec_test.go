package codec

import (
	"bytes"
	"image"
	"image/color/palette"
	"image/gif"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

// files returns one small picture in each format that Go can write, and the picture.
func files(t testing.TB) (map[string][]byte, *image.Paletted) {
	t.Helper()
	m := image.NewPaletted(image.Rect(0, 0, 8, 5), palette.Plan9)
	for i := range m.Pix {
		m.Pix[i] = byte(i * 37)
	}
	var p, b, g, f bytes.Buffer
	for _, err := range []error{png.Encode(&p, m), bmp.Encode(&b, m), gif.Encode(&g, m, nil), tiff.Encode(&f, m, nil)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return map[string][]byte{"PNG": p.Bytes(), "BMP": b.Bytes(), "GIF": g.Bytes(), "TIFF": f.Bytes()}, m
}

var options = Options{JPEG: func([]byte, []byte, int, int, int, bool) error { return nil }}

func ids(data []byte) ([]byte, error) {
	f, err := Detect(data)
	if err != nil {
		return nil, err
	}
	header, err := f.Header(data)
	width, height := header.Width, header.Height
	if err != nil || f == &avifFormat || width > 1<<16/height {
		return nil, err
	}
	m, err := f.Decode(data, options)
	if err != nil {
		return nil, err
	}
	out := make([]byte, width*height*3)
	if f == &tiffFormat { // Its Decode gives only the ids.
		if err := f.Pixels(out, data, 3, options); err != nil || Wide(m) {
			return out, err
		}
		return out[:width*height], IDs(out, m)
	}
	direct := bytes.Clone(out)
	if convert(out, m, 3); f.Pixels(direct, data, 3, options) != nil || !bytes.Equal(direct, out) {
		panic("Pixels and Decode disagree")
	}
	return out[:width*height], IDs(out, m)
}

func TestACutFileIsWholeOrAnError(t *testing.T) {
	all, want := files(t)
	for name, data := range all {
		for n := 12; n <= len(data); n++ {
			got, err := ids(data[:n:n])
			if err == nil && !bytes.Equal(got, want.Pix) || err != nil && (n == len(data) || !strings.Contains(err.Error(), name)) {
				t.Fatalf("%d of the %s's %d bytes: %v, %v", n, name, len(data), got, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	all, _ := files(f)
	for _, data := range all {
		f.Add(data)
	}
	var photograph bytes.Buffer
	if err := png.Encode(&photograph, &image.NRGBA{Pix: all["BMP"], Stride: 32, Rect: image.Rect(0, 0, 8, 30)}); err != nil {
		f.Fatal(err)
	}
	f.Add(photograph.Bytes())
	for _, netpbm := range []string{"P1 2 1 01", "P2 1 1 9 #\n4", "P3 1 1 300 1 2 3", "P4 9 1 ab", "P5 1 1 999 ab", "P6 1 1 255 abc"} {
		f.Add([]byte(netpbm))
	}
	lossless := riffChunk("VP8L", []byte("\x2f\x00\x00\x00\x00\x88\x88\x08"))
	f.Add(webpFile(lossless))
	f.Add(webpFile(append(riffChunk("VP8X", []byte{2, 0, 0, 0, 3, 0, 0, 3, 0, 0}), riffChunk("ANMF", append(make([]byte, 16), lossless...))...)))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := ids(data)
		if again, _ := ids(data); err == nil && !bytes.Equal(first, again) {
			t.Error("two decodes differ")
		}
	})
}

func FuzzReadHeader(f *testing.F) {
	const exif = "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00"
	all, _ := files(f)
	for _, chunk := range []string{"eXIf" + exif, "iTXtXML:com.adobe.xmp\x00\x00\x00\x00\x00tiff:Orientation>8", "tEXtRaw profile type exif\x00\n\n1\n4d4d"} {
		const afterHeader = 33
		f.Add(slices.Concat(all["PNG"][:afterHeader], []byte{0, 0, 0, byte(len(chunk) - 4)}, []byte(chunk+"sum."), all["PNG"][afterHeader:]))
	}
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x1eExif\x00\x00" + exif + "\xff\xc0\x00\x07\x08\x00\x01\x00\x02\xff\xda\x00\x02"))
	f.Add([]byte("\x00\x00\x00\x10ftypmif1heic"))
	f.Add([]byte("\x00\x00\x00\x0cftypavif\x00\x00\x00\x26meta\x00\x00\x00\x00\x00\x00\x00\x0epitm\x00\x00\x00\x00\x00\x01\x00\x00\x00\x0ciloc\x00\x00\x00\x00"))
	f.Add(all["GIF"])
	f.Add(all["TIFF"])
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		h, err := ReadHeader(data)
		if err == nil && (min(h.Width, h.Height, h.Orientation) < 1 || h.Orientation > 8) || !bytes.Equal(data, before) {
			t.Errorf("it gave %+v, or wrote to the file", h)
		}
	})
}

func TestPaethPredictorFollowsItsDefinition(t *testing.T) {
	for i := range int32(1 << 24) {
		a, b, c := i>>16, i>>8&255, i&255
		distance := func(x int32) int32 { return max(a+b-c-x, x-(a+b-c)) }
		want := c
		if distance(a) <= distance(b) && distance(a) <= distance(c) {
			want = a
		} else if distance(b) <= distance(c) {
			want = b
		}
		if got := nearestGuess(a, b, c); got != byte(want) {
			t.Fatalf("for %d, %d, %d it gives %d, want %d", a, b, c, got, want)
		}
	}
}

// The engine would turn a panic into a failed sample, so the tests that drive it could not tell.
func TestDamagedTIFFsAndAVIFHeadersCauseNoPanic(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*")
	if len(paths) == 0 {
		t.Fatal("there are no files")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, path := range paths {
		whole, err := os.ReadFile(path)
		if _, failure := ids(whole); err != nil || failure != nil {
			t.Fatal(path, err, failure)
		}
		for range 2000 {
			data := bytes.Clone(whole)
			for range 1 + rng.IntN(3) {
				data[rng.IntN(len(data))] = []byte{0, 1, 2, 3, 16, 255, byte(rng.Int())}[rng.IntN(7)]
			}
			_, _ = ids(data)
		}
	}
}
