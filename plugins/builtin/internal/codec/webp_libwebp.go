//go:build cgo

package codec

/*
#cgo LDFLAGS: -lwebp
#cgo noescape decode_webp
#cgo nocallback decode_webp
#include <webp/decode.h>

static int decode_webp(const uint8_t *file, size_t size, uint8_t *out, size_t room, int stride, int channels,
                       int left, int top, int width, int height) {
  WebPDecoderConfig config;
  if (!WebPInitDecoderConfig(&config)) return VP8_STATUS_INVALID_PARAM;
  config.output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = (WebPRGBABuffer){out, stride, room};
  config.options.use_cropping = 1;
  config.options.crop_left = left, config.options.crop_top = top;
  config.options.crop_width = width, config.options.crop_height = height;
  return WebPDecode(file, size, &config);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"image"
	"io"
)

const (
	webpBytesPerPixel = 5
	webpCrops         = true
)

// WebPLibrary names the decoder and its version.
func WebPLibrary() string {
	version := int(C.WebPGetDecoderVersion())
	return fmt.Sprintf("libwebp %d.%d.%d", version>>16, version>>8&255, version&255)
}

// decodeWebPStill writes a part of the picture, in rows of RGB or RGBA that are stride bytes apart.
func decodeWebPStill(dst []byte, stride, channels int, file []byte, part image.Rectangle) error {
	switch C.decode_webp((*C.uint8_t)(&file[0]), C.size_t(len(file)), (*C.uint8_t)(&dst[0]), C.size_t(len(dst)), C.int(stride), C.int(channels),
		C.int(part.Min.X), C.int(part.Min.Y), C.int(part.Dx()), C.int(part.Dy())) {
	case C.VP8_STATUS_OK:
		return nil
	case C.VP8_STATUS_NOT_ENOUGH_DATA, C.VP8_STATUS_SUSPENDED:
		return io.ErrUnexpectedEOF
	case C.VP8_STATUS_OUT_OF_MEMORY:
		// Older versions say this of damaged alpha too, so it is not Transient.
		return errors.New("its data is damaged, or there is too little memory")
	}
	return errors.New("its data is damaged")
}
