// Package wav decodes RIFF and RF64 WAVE files with integer, float, A-law or mu-law samples.
package wav

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

var le = binary.LittleEndian

// mostMissing is how many bytes the samples may lack, as when a writer counts its header or leaves its
// last buffer unwritten. A file that lacks more was cut, and would not match its transcript.
const mostMissing = 4096

// Sniff reports whether data starts as a WAV file does.
func Sniff(data []byte) bool {
	return len(data) >= 12 && (string(data[:4]) == "RIFF" || string(data[:4]) == "RF64") && string(data[8:12]) == "WAVE"
}

// Decode decodes a span of a file that Sniff accepts.
func Decode(file bitstream.File, span bitstream.Span, sink bitstream.Sink) error {
	format, start, size, err := chunks(file)
	if err != nil {
		return err
	}
	const extensible = 0xfffe
	tag, channels, rate, block := le.Uint16(format), int(le.Uint16(format[2:])), int(le.Uint32(format[4:])), int(le.Uint16(format[12:]))
	if tag == extensible && len(format) >= 26 {
		tag = le.Uint16(format[24:])
	}
	if channels == 0 {
		return errors.New("the header says that there are no channels")
	}
	// Samples with fewer bits than their container lie at its top, so only its width matters.
	width := block / channels
	convert := converters[encoding{tag, width}]
	if convert == nil || block%channels != 0 {
		return fmt.Errorf("encoding %#x in blocks of %d bytes is not supported; convert the file to PCM", tag, block)
	}
	from, to, err := span.Samples(rate, int(size)/block)
	if err != nil {
		return err
	}
	length := to - from
	out, err := sink.Alloc(rate, channels, length)
	if err != nil || length == 0 {
		return err
	}
	samples, err := file.Read(start+int64(from*block), int64(length*block))
	if err != nil {
		return err
	}
	for c := range channels {
		convert(out[c*length:][:length], samples[c*width:], block)
	}
	return nil
}

// chunks finds the format, and where the samples lie.
func chunks(file bitstream.File) (format []byte, start, length int64, err error) {
	const headerSize, longestFormat = 8, 40
	riff, err := file.Read(0, 12)
	if err != nil {
		return nil, 0, 0, err
	}
	var largeSize int64 = -1
	for at := int64(len(riff)); at+headerSize <= file.Size(); {
		chunk, err := file.Read(at, headerSize+longestFormat)
		if err != nil {
			return nil, 0, 0, err
		}
		at += headerSize
		name, size, body, left := string(chunk[:4]), int64(le.Uint32(chunk[4:])), chunk[headerSize:], file.Size()-at
		if name == "data" {
			if size == math.MaxUint32 && largeSize > 0 {
				size = largeSize
			} else if placeholder(size, int64(le.Uint32(riff[4:])), file.Size()) {
				size = left
			}
			if missing := size - left; missing > 0 && missing <= min(mostMissing, size/4) {
				size = left
			}
		}
		if size > left {
			return nil, 0, 0, fmt.Errorf("%w: its %q chunk has %d of %d bytes", bitstream.ErrTruncated, name, left, size)
		}
		switch {
		case name == "ds64" && size >= 16:
			largeSize = int64(le.Uint64(body[8:]))
		case name == "fmt " && size >= 16:
			format = body[:min(size, longestFormat)]
		case name == "data":
			start, length = at, size
		}
		if format != nil && start > 0 {
			return format, start, length, nil
		}
		at += size + size%2
	}
	return nil, 0, 0, errors.New("the file ends without a format or a data chunk")
}

// placeholder reports whether the data's size is what a program writes to a pipe, where it cannot
// go back to put in the true one: all ones, SoX's or arecord's value near 2 GiB, or zero.
func placeholder(size, riffSize, fileSize int64) bool {
	return size == math.MaxUint32 || size > fileSize && size >= 0x7fff0000 && size <= 1<<31 ||
		size == 0 && riffSize+8 != fileSize
}
