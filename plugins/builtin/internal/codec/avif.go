package codec

import (
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/codec/internal/avif"
)

func avifSize(data []byte) (width, height int, err error) {
	f, err := avif.Open(data)
	if err != nil {
		return 0, 0, err
	}
	return f.Width, f.Height, nil
}

func avifPixels(dst, data []byte, channels int, o Options) error {
	f, err := avif.Open(data)
	if err != nil {
		return err
	}
	return f.Pixels(dst, channels, avif.Options{Context: o.Context, Memory: o.Memory, MaxPixels: o.MaxPixels})
}

// avifMetadata follows Pillow: the file's own turn overrules Exif's, even if it is none.
func avifMetadata(data []byte) (m metadata) {
	f, err := avif.Open(data)
	if err != nil {
		return m
	}
	m.exif, m.xmp = f.Metadata()
	if _, inExif := m.exifOrientation(); inExif || f.Orientation() != 1 {
		m.stated = f.Orientation()
	}
	return m
}

func avifOverhead(data []byte, _ int) int {
	f, err := avif.Open(data)
	if err != nil {
		return 0
	}
	return f.Overhead()
}
