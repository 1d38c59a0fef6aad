package codec

import (
	"encoding/binary"
	"image"
	"io"
	"slices"

	"golang.org/x/image/webp"
)

const webpHeader = 12

// webpChunk returns the body of the first whole chunk with this name, or nil.
func webpChunk(chunks []byte, name string) []byte {
	for len(chunks) >= 8 {
		end := 8 + int64(binary.LittleEndian.Uint32(chunks[4:]))
		if end > int64(len(chunks)) {
			break
		}
		if string(chunks[:4]) == name {
			return chunks[8:end]
		}
		chunks = chunks[min(end+end&1, int64(len(chunks))):]
	}
	return nil
}

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func webpSize(data []byte) (int, int, error) {
	if extended := webpChunk(data[webpHeader:], "VP8X"); len(extended) >= 10 {
		return uint24(extended[4:]) + 1, uint24(extended[7:]) + 1, nil
	}
	return sizeFrom(webp.DecodeConfig)(data)
}

// webpPixels decodes the image, or the first frame of an animation in its place on the canvas.
func webpPixels(dst, data []byte, channels int, o Options) error {
	const frameHeader = 16
	width, height, err := webpSize(data)
	if err != nil {
		return err
	}
	canvas, chunks, origin := image.Pt(width, height), data[webpHeader:], image.Point{}
	if frame := webpChunk(chunks, "ANMF"); len(frame) > frameHeader {
		chunks, origin = frame[frameHeader:], image.Pt(2*uint24(frame), 2*uint24(frame[3:]))
	}
	still, size, err := webpStill(chunks)
	if err != nil {
		return err
	}
	if size.X < 1 || size.Y < 1 || origin.X+size.X > width || origin.Y+size.Y > height {
		return errTwoSizes
	}
	if !o.Part.Empty() {
		return decodeWebPStill(dst, o.Part.Dx()*channels, channels, still, o.Part)
	}
	if size != canvas {
		clear(dst)
	}
	return decodeWebPStill(dst[(origin.Y*width+origin.X)*channels:], width*channels, channels, still, image.Rectangle{Max: size})
}

// HasParts reports whether Pixels can decode just a part of the file: a WebP of one picture that fills its canvas.
func (f *Format) HasParts(data []byte) bool {
	if f != &webpFormat || !webpCrops || webpChunk(data[webpHeader:], "ANMF") != nil {
		return false
	}
	width, height, _ := webpSize(data)
	_, size, err := webpStill(data[webpHeader:])
	return err == nil && size == image.Pt(width, height)
}

// webpStill makes a file of just the bitstream among chunks, and its alpha.
func webpStill(chunks []byte) (file []byte, size image.Point, err error) {
	name := "VP8L"
	if webpChunk(chunks, name) == nil {
		name = "VP8 "
	}
	body := webpChunk(chunks, name)
	if body == nil {
		return nil, size, io.ErrUnexpectedEOF
	}
	stream := riffChunk(name, body)
	file = webpFile(stream)
	size.X, size.Y, err = sizeFrom(webp.DecodeConfig)(file)
	if alpha := webpChunk(chunks, "ALPH"); alpha != nil && name == "VP8 " {
		const hasAlpha = 0x10
		w, h := size.X-1, size.Y-1
		extended := []byte{hasAlpha, 0, 0, 0, byte(w), byte(w >> 8), 0, byte(h), byte(h >> 8), 0}
		file = webpFile(slices.Concat(riffChunk("VP8X", extended), riffChunk("ALPH", alpha), stream))
	}
	return file, size, err
}

// webpOverhead is that of a lossless file, whose decoder keeps all pixels.
func webpOverhead(data []byte, _ int) int {
	width, height, _ := webpSize(data)
	return 3*len(data) + webpBytesPerPixel*width*height
}

func riffChunk(name string, body []byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(name), uint32(len(body))), body, make([]byte, len(body)&1))
}

func webpFile(chunks []byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(4+len(chunks))), []byte("WEBP"), chunks)
}
