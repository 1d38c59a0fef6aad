package codec

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/tiff"
)

const (
	exifPrefix             = "Exif\x00\x00"
	orientationTag, xmpTag = 274, 700
)

// metadata holds the places where a file may state its orientation.
type metadata struct {
	exif   []byte // a TIFF structure
	xmp    []byte
	stated int // by the format's own means, or 0
}

// orientation is from 1 to 8. Anything missing or garbled means 1. As in Pillow, XMP counts only where
// Exif has no such tag.
func (m metadata) orientation() int {
	if m.stated != 0 {
		return m.stated
	}
	n, found := m.exifOrientation()
	if !found {
		n = xmpOrientation(m.xmp)
	}
	if n < 1 || n > 8 {
		return 1
	}
	return n
}

func (m metadata) exifOrientation() (n int, found bool) {
	exif := bytes.TrimPrefix(bytes.TrimPrefix(m.exif, []byte(exifPrefix)), []byte(exifPrefix))
	directory, _ := tiff.ReadDirectory(exif) // What there is of it counts.
	e := directory.Find(orientationTag)
	return e.Number(), len(e.Values) > 0
}

func xmpOrientation(xmp []byte) int {
	for {
		var found bool
		if _, xmp, found = bytes.Cut(xmp, []byte("tiff:Orientation")); !found {
			return 0
		}
		for _, opening := range []string{`="`, ">"} {
			if value, ok := bytes.CutPrefix(xmp, []byte(opening)); ok && len(value) > 0 && value[0] >= '0' && value[0] <= '9' {
				return int(value[0] - '0')
			}
		}
	}
}

func noMetadata([]byte) metadata { return metadata{} }

func tiffMetadata(data []byte) metadata {
	directory, _ := tiff.ReadDirectory(data)
	return metadata{exif: data, xmp: directory.Find(xmpTag).Values}
}

// webpMetadata, like libwebp, passes over chunks that the file's flags do not announce.
func webpMetadata(data []byte) (m metadata) {
	const hasXMP, hasExif = 0x04, 0x08
	chunks := data[webpHeader:]
	flags := webpChunk(chunks, "VP8X")
	if len(flags) > 0 && flags[0]&hasExif != 0 {
		m.exif = webpChunk(chunks, "EXIF")
	}
	if len(flags) > 0 && flags[0]&hasXMP != 0 {
		m.xmp = webpChunk(chunks, "XMP ")
	}
	return m
}

// pngMetadata also reads the text chunks that tools used before PNG had one for Exif.
func pngMetadata(data []byte) (m metadata) {
	var profile []byte
	for name, chunk := range pngChunks(data) {
		if name == "IEND" {
			break
		}
		body := chunk[8 : len(chunk)-4]
		if name == "eXIf" {
			m.exif = body
		}
		if name != "tEXt" && name != "zTXt" && name != "iTXt" {
			continue
		}
		switch keyword, rest, _ := bytes.Cut(body, []byte{0}); string(keyword) {
		case "exif":
			m.exif = pngText(name, rest)
		case "Raw profile type exif":
			profile = pngText(name, rest)
		case "XML:com.adobe.xmp":
			m.xmp = pngText(name, rest)
		}
	}
	// ImageMagick's profile is an empty line, a name, a length, and then lines of hex digits.
	if lines := bytes.SplitN(profile, []byte("\n"), 4); m.exif == nil && len(lines) == 4 {
		m.exif, _ = hex.AppendDecode(nil, bytes.Join(bytes.Fields(lines[3]), nil)) // A garbled end does no harm.
	}
	return m
}

// pngText returns the text that follows the keyword in a chunk of the given name.
func pngText(name string, rest []byte) []byte {
	const longest = 1 << 20 // where Pillow stops too
	switch {
	case name == "tEXt" || len(rest) < 2:
		return rest
	case name == "zTXt":
		rest = rest[1:]
	default:
		parts := bytes.SplitN(rest[2:], []byte{0}, 3) // A language and a translated keyword come first.
		text := parts[len(parts)-1]
		if rest[0] == 0 {
			return text
		}
		rest = text
	}
	inflated, err := zlib.NewReader(bytes.NewReader(rest))
	if err != nil {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(inflated, longest))
	if err != nil {
		return nil
	}
	return text
}
