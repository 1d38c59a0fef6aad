package pillow

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"slices"
	"testing"
)

func examples(t testing.TB) (photo, shallow, deep []byte) {
	var a, b, c bytes.Buffer
	area := image.Rect(0, 0, 40, 40)
	if jpeg.Encode(&a, image.NewRGBA(area), nil) != nil || png.Encode(&b, image.NewGray(area)) != nil || png.Encode(&c, image.NewGray16(area)) != nil {
		t.Fatal("cannot encode the examples")
	}
	return a.Bytes(), b.Bytes(), c.Bytes()
}

func TestDecodesAlike(t *testing.T) {
	photo, shallow, deep := examples(t)
	late := len(photo) - 6
	for name, c := range map[string]struct {
		file []byte
		want bool
	}{
		"a JPEG":                  {photo, true},
		"with a trailer":          {slices.Concat(photo, []byte("more")), true},
		"with a marker in a scan": {slices.Concat(photo[:late], []byte{0xff, huffmanTable}, photo[late:]), false},
		"an 8-bit PNG":            {shallow, true},
		"a 16-bit PNG":            {deep, false},
		"a still WebP":            {[]byte("RIFF\x0e\x00\x00\x00WEBPVP8L\x01\x00\x00\x00x\x00"), true},
		"an animated WebP":        {[]byte("RIFF\x0e\x00\x00\x00WEBPANIM\x01\x00\x00\x00x\x00"), false},
		"a TIFF":                  {[]byte("II*\x00"), false},
	} {
		if got := DecodesAlike(c.file); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	for end := range len(photo) {
		if DecodesAlike(photo[:end]) {
			t.Fatalf("a JPEG that is cut to %d bytes passes", end)
		}
	}
}

func FuzzDecodesAlike(f *testing.F) {
	photo, shallow, _ := examples(f)
	f.Add(photo)
	f.Add(shallow)
	f.Add([]byte("RIFF\x0e\x00\x00\x00WEBPVP8L\x01\x00\x00\x00x\x00"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if DecodesAlike(file) && has(file, 0, "\xff\xd8") && !bytes.Contains(file, []byte{0xff, endOfImage}) {
			t.Error("a JPEG with no end passes")
		}
	})
}
