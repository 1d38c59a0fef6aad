package codec

// Header is what a file says of its image, ahead of the pixels.
type Header struct {
	// Width and Height are those of the stored pixels.
	Width, Height int
	// Orientation says how to turn them upright, by Exif's numbers from 1 to 8.
	Orientation int
}

// ReadHeader takes a JPEG, or a file of any Format.
func ReadHeader(data []byte) (Header, error) {
	if IsJPEG(data) {
		h, err := ReadJPEGHeader(data)
		return h.Header, err
	}
	format, err := Detect(data)
	if err != nil {
		return Header{}, err
	}
	return format.Header(data)
}

// Header reads the header of a file in this format.
func (f *Format) Header(data []byte) (Header, error) {
	width, height, err := f.Size(data)
	if err != nil {
		return Header{}, err
	}
	return Header{width, height, f.metadata(data).orientation()}, nil
}
