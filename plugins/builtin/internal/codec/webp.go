package codec

import (
	"bytes"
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

// decodeWebP returns the image, or the first frame of an animation in its place on the canvas.
func decodeWebP(data []byte) (image.Image, error) {
	const frameHeader = 16
	width, height, err := webpSize(data)
	if err != nil {
		return nil, err
	}
	canvas, chunks, origin := image.Rect(0, 0, width, height), data[webpHeader:], image.Point{}
	if frame := webpChunk(chunks, "ANMF"); len(frame) > frameHeader {
		chunks, origin = frame[frameHeader:], image.Pt(2*uint24(frame), 2*uint24(frame[3:]))
	}
	frame, err := decodeWebPFrame(chunks, canvas.Max.Sub(origin))
	if err != nil || frame.Rect == canvas {
		return frame, err
	}
	out := image.NewNRGBA(canvas)
	for y := range frame.Rect.Dy() {
		copy(out.Pix[out.PixOffset(origin.X, origin.Y+y):], frame.Pix[y*frame.Stride:][:4*frame.Rect.Dx()])
	}
	return out, nil
}

// decodeWebPFrame decodes the bitstream among chunks, as a still image of at most the given size.
func decodeWebPFrame(chunks []byte, room image.Point) (*image.NRGBA, error) {
	name := "VP8L"
	if webpChunk(chunks, name) == nil {
		name = "VP8 "
	}
	body := webpChunk(chunks, name)
	if body == nil {
		return nil, io.ErrUnexpectedEOF
	}
	stream := riffChunk(name, body)
	width, height, err := sizeFrom(webp.DecodeConfig)(webpFile(stream))
	if err != nil {
		return nil, err
	}
	if width < 1 || height < 1 || width > room.X || height > room.Y {
		return nil, errTwoSizes
	}
	if alpha := webpChunk(chunks, "ALPH"); alpha != nil && name == "VP8 " {
		const hasAlpha = 0x10
		w, h := width-1, height-1
		extended := []byte{hasAlpha, 0, 0, 0, byte(w), byte(w >> 8), 0, byte(h), byte(h >> 8), 0}
		stream = slices.Concat(riffChunk("VP8X", extended), riffChunk("ALPH", alpha), stream)
	}
	m, err := webp.Decode(bytes.NewReader(webpFile(stream)))
	switch m := m.(type) {
	case *image.YCbCr:
		return fromVideoRange(m, nil, 0), nil
	case *image.NYCbCrA:
		return fromVideoRange(&m.YCbCr, m.A, m.AStride), nil
	case *image.NRGBA:
		return m, err
	}
	return nil, err
}

func riffChunk(name string, body []byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(name), uint32(len(body))), body, make([]byte, len(body)&1))
}

func webpFile(chunks []byte) []byte { return riffChunk("RIFF", append([]byte("WEBP"), chunks...)) }

// fromVideoRange converts lossy WebP as libwebp does. Package image would repeat each chroma sample
// and take the values for JPEG's, which span 0 to 255 where these span 16 to 235.
func fromVideoRange(m *image.YCbCr, alpha []byte, alphaStride int) *image.NRGBA {
	out := image.NewNRGBA(m.Rect)
	width, height := m.Rect.Dx(), m.Rect.Dy()
	// other is the chroma sample that is second nearest to a pixel.
	other := func(at, n int) int { return min(max(at/2-1+at&1*2, 0), (n-1)/2) }
	level := func(x int) byte { return byte(min(max(x>>6, 0), 255)) }
	// Each chroma value is 9/16 of the nearest sample, 3/16 of the next in each direction, and 1/16 of the fourth.
	blue, red := make([]int, (width+1)/2), make([]int, (width+1)/2)
	for y := range height {
		near, far := y/2*m.CStride, other(y, height)*m.CStride
		for i := range blue {
			blue[i], red[i] = 3*int(m.Cb[near+i])+int(m.Cb[far+i]), 3*int(m.Cr[near+i])+int(m.Cr[far+i])
		}
		row := out.Pix[y*out.Stride:]
		for x, stored := range m.Y[y*m.YStride:][:width] {
			a, b := x>>1, other(x, width)
			luma, u, v := int(stored)*19077>>8, (3*blue[a]+blue[b]+8)>>4, (3*red[a]+red[b]+8)>>4
			*(*[4]byte)(row[4*x:]) = [4]byte{
				level(luma + v*26149>>8 - 14234), level(luma - u*6419>>8 - v*13320>>8 + 8708), level(luma + u*33050>>8 - 17685), 255,
			}
		}
		for x := 0; alpha != nil && x < width; x++ {
			row[4*x+3] = alpha[y*alphaStride+x]
		}
	}
	return out
}
