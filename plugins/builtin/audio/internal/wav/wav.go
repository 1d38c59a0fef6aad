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

// Decode decodes a file that Sniff accepts.
func Decode(data []byte, sink bitstream.Sink) error {
	format, samples, err := chunks(data)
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
	length := len(samples) / block
	out, err := sink.Alloc(rate, channels, length)
	if err != nil || length == 0 {
		return err
	}
	for c := range channels {
		convert(out[c*length:][:length], samples[c*width:], block)
	}
	return nil
}

// chunks finds the format and the samples.
func chunks(data []byte) (format, samples []byte, err error) {
	var largeSize int64 = -1
	for rest := data[12:]; len(rest) >= 8; {
		name, size, body := string(rest[:4]), int64(le.Uint32(rest[4:])), rest[8:]
		if name == "data" {
			if size == math.MaxUint32 && largeSize > 0 {
				size = largeSize
			} else if placeholder(size, int64(le.Uint32(data[4:])), len(data)) {
				size = int64(len(body))
			}
			if missing := size - int64(len(body)); missing > 0 && missing <= min(mostMissing, size/4) {
				size = int64(len(body))
			}
		}
		if size > int64(len(body)) {
			return nil, nil, fmt.Errorf("%w: its %q chunk has %d of %d bytes", bitstream.ErrTruncated, name, len(body), size)
		}
		switch {
		case name == "ds64" && size >= 16:
			largeSize = int64(le.Uint64(body[8:]))
		case name == "fmt " && size >= 16:
			format = body[:size]
		case name == "data":
			samples = body[:size]
		}
		if format != nil && samples != nil {
			return format, samples, nil
		}
		rest = body[min(size+size%2, int64(len(body))):]
	}
	return nil, nil, errors.New("the file ends without a format or a data chunk")
}

// placeholder reports whether the data's size is what a program writes to a pipe, where it cannot
// go back to put in the true one: all ones, SoX's or arecord's value near 2 GiB, or zero.
func placeholder(size, riffSize int64, fileSize int) bool {
	return size == math.MaxUint32 || size > int64(fileSize) && size >= 0x7fff0000 && size <= 1<<31 ||
		size == 0 && riffSize+8 != int64(fileSize)
}
