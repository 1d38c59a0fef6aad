// Package pillow tells which image files the engine may decode in Pillow's place.
package pillow

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrUnlike is the failure of a file that DecodesAlike does not accept.
var ErrUnlike = errors.New("the file is damaged, or of a form that is left to Pillow")

// DecodesAlike reports whether a file's form and structure are such that the engine, if it succeeds, gives
// Pillow's pixels. It leaves out 16-bit PNG files, which Pillow clips, TIFF files, which it turns upright, rare
// formats, and damage that a decoder of one region would not meet.
func DecodesAlike(file []byte) bool {
	const pngDepth = 24
	switch {
	case has(file, 0, "\xff\xd8"):
		return intactJPEG(file[2:])
	case has(file, 0, "\x89PNG"):
		return len(file) > pngDepth && file[pngDepth] <= 8
	case has(file, 0, "RIFF") && has(file, 8, "WEBP"):
		return intactWebP(file)
	}
	const bmpHeader = 14 // where its size is, which tells its version
	return has(file, 0, "BM") &&
		(has(file, bmpHeader, "\x28\x00\x00\x00") || has(file, bmpHeader, "\x6c\x00\x00\x00") || has(file, bmpHeader, "\x7c\x00\x00\x00"))
}

func has(data []byte, at int, text string) bool {
	return len(data) >= at+len(text) && string(data[at:at+len(text)]) == text
}

// intactWebP reports whether the chunks fill the file exactly, and none is an animation's.
func intactWebP(file []byte) bool {
	const header = 8
	size := func(chunk []byte) uint64 { return header + (uint64(binary.LittleEndian.Uint32(chunk[4:]))+1)&^1 }
	if size(file) != uint64(len(file)) {
		return false
	}
	rest := file[12:]
	for len(rest) >= header && size(rest) <= uint64(len(rest)) && !has(rest, 0, "ANIM") {
		rest = rest[size(rest):]
	}
	return len(rest) == 0
}

// The markers of a JPEG file.
const (
	baseline     = 0xc0
	progressive  = 0xc2
	huffmanTable = 0xc4
	firstRestart = 0xd0
	lastRestart  = 0xd7
	endOfImage   = 0xd9
	startOfScan  = 0xda
	quantization = 0xdb
	restartEvery = 0xdd
	firstApp     = 0xe0
	lastApp      = 0xef
	comment      = 0xfe
)

// intactJPEG reports whether the scans give every bit of every coefficient once, and the file then ends.
func intactJPEG(rest []byte) bool {
	var f frame
	for len(rest) >= 2 && rest[0] == 0xff {
		marker := rest[1]
		if marker == 0xff {
			rest = rest[1:]
			continue
		}
		if marker == endOfImage || f.complete() || len(rest) < 4 {
			return marker == endOfImage && f.complete()
		}
		end := 2 + int(binary.BigEndian.Uint16(rest[2:]))
		if end < 4 || end > len(rest) || !f.read(marker, rest[4:end]) {
			return false
		}
		if rest = rest[end:]; marker == startOfScan {
			rest = afterScan(rest)
		}
	}
	return false
}

// afterScan skips entropy-coded data.
func afterScan(data []byte) []byte {
	for {
		at := bytes.IndexByte(data, 0xff)
		if at < 0 || at+1 == len(data) {
			return nil
		}
		if next := data[at+1]; next != 0 && next != 0xff && (next < firstRestart || next > lastRestart) {
			return data[at:]
		}
		data = data[at+1:]
	}
}

// frame follows how much of an image its scans have given.
type frame struct {
	progressive bool
	components  []byte // their ids
	// lowest is, by component and coefficient, one more than the lowest bit given so far. It is 0 before any.
	lowest [4][64]byte
	exact  int // coefficients that have all their bits
}

func (f *frame) complete() bool { return f.components != nil && f.exact == 64*len(f.components) }

func (f *frame) read(marker byte, body []byte) bool {
	switch {
	case marker >= baseline && marker <= progressive:
		return f.readHeader(marker, body)
	case marker == startOfScan:
		return f.readScan(body)
	}
	return marker == huffmanTable || marker == quantization || marker == restartEvery || marker == comment ||
		(marker >= firstApp && marker <= lastApp)
}

func (f *frame) readHeader(marker byte, body []byte) bool {
	const fixed = 6
	if f.components != nil || len(body) <= fixed || len(body) != fixed+3*int(body[fixed-1]) || int(body[fixed-1]) > len(f.lowest) {
		return false
	}
	f.progressive = marker == progressive
	for at := fixed; at < len(body); at += 3 {
		f.components = append(f.components, body[at])
	}
	return true
}

func (f *frame) readScan(body []byte) bool {
	if len(body) == 0 || len(body) != 4+2*int(body[0]) {
		return false
	}
	first, last, bits := 0, 63, byte(0)
	if tail := body[len(body)-3:]; f.progressive {
		first, last, bits = int(tail[0]), min(int(tail[1]), 63), tail[2]
	}
	before, after := bits>>4, bits&15+1
	if before > 0 {
		before++
	}
	for i := range int(body[0]) {
		component := bytes.IndexByte(f.components, body[1+2*i])
		if component < 0 {
			return false
		}
		for k := first; k <= last; k++ {
			if f.lowest[component][k] != before {
				return false
			}
			if f.lowest[component][k] = after; after == 1 {
				f.exact++
			}
		}
	}
	return true
}
