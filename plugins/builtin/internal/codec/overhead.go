package codec

// The places of some fields in a PNG, whose first chunk is its header.
const pngDepth, pngColour, pngInterlace = 24, 25, 28

// DecodeOverhead is about the memory that Decode takes for a file, given its Header.
func (f *Format) DecodeOverhead(data []byte, h Header) int {
	bytesPerPixel := 4
	if f.overhead != nil {
		return f.overhead(data, 0) + h.Width*h.Height*bytesPerPixel
	}
	switch f {
	case &gifFormat:
		bytesPerPixel = 3 // the frame, packed and not, and the screen
	case &pngFormat:
		if colour := data[pngColour]; colour == 0 || colour == 3 {
			bytesPerPixel = 1 // grey, or a palette
		}
		if data[pngDepth] == 16 {
			bytesPerPixel *= 2
		}
		if data[pngInterlace] != 0 {
			bytesPerPixel *= 2 // for the passes
		}
	}
	return h.Width * h.Height * bytesPerPixel
}

// PixelsOverhead is about the memory that Pixels takes beside its result.
func (f *Format) PixelsOverhead(data []byte, h Header, channels int) int {
	if f.overhead != nil {
		return f.overhead(data, channels)
	}
	if f == &pngFormat && data[pngDepth] == 8 && data[pngInterlace] == 0 {
		if colour := data[pngColour]; colour == 6 || channels == 3 && (colour == 0 || colour == 2) {
			return len(data)
		}
	}
	return f.DecodeOverhead(data, h)
}
