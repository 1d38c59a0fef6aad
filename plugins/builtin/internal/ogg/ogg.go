// Package ogg splits an Ogg file into packets.
package ogg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
)

var le = binary.LittleEndian

var errTruncated = errors.New("the file is truncated")

// The bytes that the first packet of a stream starts with.
const (
	Vorbis = "\x01vorbis"
	Opus   = "OpusHead"
)

// Sniff reports whether data starts as an Ogg file does, whatever its codec.
func Sniff(data []byte) bool { return bytes.HasPrefix(data, []byte("OggS")) }

// Packet is one packet of a stream.
type Packet struct {
	Data []byte
	// Position is that of its page, in samples, if it is the last to end there. Otherwise it is -1.
	Position int64
	// The pages that hold it lie from Start to End. Rank is the number of packets that end there before it starts.
	Start, End int64
	Rank       int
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
		return p, errTruncated
	}
	p = page{last: data[5]&4 != 0, position: int64(le.Uint64(data[6:])), serial: le.Uint32(data[14:]), number: le.Uint32(data[18:])}
	p.lacing = data[headerSize:][:data[26]]
	start := headerSize + len(p.lacing)
	end := start
	for _, n := range p.lacing {
		end += int(n)
	}
	if end > len(data) {
		return p, errTruncated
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

// Codec is Vorbis or Opus, whichever has the first stream among the pages in head. It is empty if neither has one.
func Codec(head []byte) string {
	ps := pages{rest: head}
	for p, err := ps.next(); err == nil && p.number == 0; p, err = ps.next() {
		for _, codec := range []string{Vorbis, Opus} {
			if p.starts(codec) {
				return codec
			}
		}
	}
	return ""
}

func (p page) starts(codec string) bool { return bytes.HasPrefix(p.body, []byte(codec)) }

// Stream returns the packets of a whole file's first stream of a codec, and that stream's serial number.
func Stream(data []byte, codec string) (all []Packet, serial uint32, err error) {
	ps := pages{rest: data}
	first, err := ps.find(codec)
	if err != nil {
		return nil, 0, err
	}
	ps.rest = data
	all, ended, err := ps.packets(first.serial)
	switch {
	case err != nil:
		return nil, 0, err
	case !ended:
		return nil, 0, errTruncated
	}
	// A part of the sound must not pass for the whole.
	for p, err := ps.next(); err == nil; p, err = ps.next() {
		if p.starts(Vorbis) || p.starts(Opus) {
			return nil, 0, errors.New("the file is a chain of several streams; split it")
		}
	}
	return all, first.serial, nil
}

// Part returns a stream's packets from some whole pages, from the one of the given rank on.
func Part(data []byte, serial uint32, rank int) ([]Packet, error) {
	ps := pages{rest: data}
	all, _, err := ps.packets(serial)
	return all[min(rank, len(all)):], err
}

func (ps *pages) find(codec string) (page, error) {
	for name := "another codec"; ; {
		p, err := ps.next()
		switch {
		case err != nil || p.starts(codec):
			return p, err
		case p.starts("\x7fFLAC"):
			name = "FLAC"
		}
		if p.number > 0 || len(ps.rest) == 0 {
			return p, fmt.Errorf("the file holds %s, and only Vorbis and Opus are supported in Ogg; convert it to a .flac file", name)
		}
	}
}

// packets reads up to the stream's last page, if that is there.
func (ps *pages) packets(serial uint32) (all []Packet, ended bool, err error) {
	var next Packet
	var number uint32
	for size, seen := len(ps.rest), false; len(ps.rest) > 0 && !ended; {
		start := int64(size - len(ps.rest))
		p, err := ps.next()
		switch {
		case err != nil:
			return nil, false, err
		case p.serial != serial:
			continue
		case seen && p.number != number:
			return nil, false, fmt.Errorf("page %d is missing", number)
		}
		number, seen, ended = p.number+1, true, p.last
		if next.Data == nil {
			next.Start, next.Rank = start, 0
		}
		before, length := len(all), 0
		for _, n := range p.lacing {
			if length += int(n); n == 255 {
				continue
			}
			if next.Data == nil {
				next.Data = p.body[:length]
			} else {
				next.Data = append(next.Data, p.body[:length]...)
			}
			next.Position, next.End = -1, int64(size-len(ps.rest))
			all, p.body, length = append(all, next), p.body[length:], 0
			next = Packet{Start: start, Rank: len(all) - before}
		}
		next.Data = append(next.Data, p.body...)
		if len(all) > before {
			all[len(all)-1].Position = p.position
		}
	}
	return all, ended, nil
}
