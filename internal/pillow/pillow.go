// Package pillow tells which image files the engine may decode in Pillow's place.
package pillow

import (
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
