package vorbis

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/audio/internal/bitstream"
)

var le = binary.LittleEndian

// Sniff reports whether data starts as an Ogg file does, whatever its codec.
func Sniff(data []byte) bool { return bytes.HasPrefix(data, []byte("OggS")) }

// packet has the position of its page, in samples, if it is the last to end there. Otherwise it has -1.
type packet struct {
	data     []byte
	position int64
}

type page struct {
	last           bool
	position       int64
	serial, number uint32
	lacing, body   []byte
}

// pages reads the pages of a file.
type pages struct {
	rest, mirrored []byte
}

func (ps *pages) next() (p page, err error) {
	const headerSize = 27
	data := ps.rest
	if len(data) < headerSize || len(data) < headerSize+int(data[26]) {
		return p, bitstream.ErrTruncated
	}
	p = page{last: data[5]&4 != 0, position: int64(le.Uint64(data[6:])), serial: le.Uint32(data[14:]), number: le.Uint32(data[18:])}
	p.lacing = data[headerSize:][:data[26]]
	start := headerSize + len(p.lacing)
	end := start
	for _, n := range p.lacing {
		end += int(n)
	}
	if end > len(data) {
		return p, bitstream.ErrTruncated
	}
	if !Sniff(data) || ps.checksum(data[:end]) != le.Uint32(data[22:]) {
		return p, errors.New("a page's checksum is wrong")
	}
	p.body, ps.rest = data[start:end], data[end:]
	return p, nil
}

// checksum uses that Ogg's CRC is IEEE's with every byte's bits reversed, and with no inversions.
func (ps *pages) checksum(page []byte) uint32 {
	ps.mirrored = append(ps.mirrored[:0], page...)
	clear(ps.mirrored[22:26])
	for i, b := range ps.mirrored {
		ps.mirrored[i] = bits.Reverse8(b)
	}
	return bits.Reverse32(^crc32.Update(^uint32(0), crc32.IEEETable, ps.mirrored))
}

// packets returns those of the file's first Vorbis stream.
func packets(data []byte) (all []packet, err error) {
	ps := pages{rest: data}
	p, err := firstPage(&ps)
	var partial []byte
	for serial, number := p.serial, p.number; err == nil; p, err = ps.next() {
		if p.serial != serial {
			continue
		}
		if p.number != number {
			return nil, fmt.Errorf("page %d is missing", number)
		}
		number++
		before, size := len(all), 0
		for _, n := range p.lacing {
			if size += int(n); n < 255 {
				whole := p.body[:size]
				if partial != nil {
					whole = append(partial, whole...)
				}
				all, partial, p.body, size = append(all, packet{whole, -1}), nil, p.body[size:], 0
			}
		}
		partial = append(partial, p.body...)
		if len(all) > before {
			all[len(all)-1].position = p.position
		}
		if p.last {
			return all, refuseChain(&ps)
		}
	}
	return nil, err
}

func firstPage(ps *pages) (page, error) {
	for codec := "another codec"; ; {
		p, err := ps.next()
		switch {
		case err != nil || isHeader(p.body, identification):
			return p, err
		case bytes.HasPrefix(p.body, []byte("OpusHead")):
			codec = "Opus"
		case bytes.HasPrefix(p.body, []byte("\x7fFLAC")):
			codec = "FLAC"
		}
		if p.number > 0 || len(ps.rest) == 0 {
			return p, fmt.Errorf("the file holds %s, and only Vorbis is supported in Ogg; convert it to a .flac file", codec)
		}
	}
}

// refuseChain fails if a second stream follows, rather than give a part of the sound for the whole.
func refuseChain(ps *pages) error {
	for p, err := ps.next(); err == nil; p, err = ps.next() {
		if isHeader(p.body, identification) {
			return errors.New("the file is a chain of several streams; split it")
		}
	}
	return nil
}
