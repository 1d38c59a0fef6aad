package stream

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

// Mark is a place in a gzip file from which it can be decoded.
type Mark struct {
	Plain  int64 // the offset in the content
	Stored int64 // the offset in the file
	Bit    uint8
	Window []byte // the content before it, which the rest may refer to
}

// gzipReader reads the members of a gzip file. compress/gzip can neither report Marks nor start at one.
type gzipReader struct {
	in      *bufio.Reader
	stored  func() int64 // the offset of in's next byte
	mark    func(Mark)
	member  io.Reader
	partial bool // the member's start was not seen, so its checksum cannot be checked
	plain   int64
	sum     uint32
}

// gunzip decodes a whole file and checks it. It shows mark the places where Resume can start, whose
// Windows last only for the call.
func gunzip(src *Reader, mark func(Mark)) io.Reader {
	in := bufio.NewReaderSize(src, 64<<10)
	return &gzipReader{in: in, mark: mark, stored: func() int64 { return src.Offset() - int64(in.Buffered()) }}
}

// Resume decodes from a Mark. The input starts at its Stored offset.
func Resume(in *bufio.Reader, at Mark) io.Reader {
	from := flate.WithResumeFrom(flate.InflateCheckpoint{BitOffset: at.Bit, Window: at.Window})
	return &gzipReader{in: in, member: flate.NewReaderOpts(in, from), partial: true}
}

func (g *gzipReader) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if g.member == nil {
			if err := g.startMember(); err != nil {
				return 0, err
			}
		}
		n, err = g.member.Read(p)
		g.plain += int64(n)
		if !g.partial {
			g.sum = crc32.Update(g.sum, crc32.IEEETable, p[:n])
		}
		if err == io.EOF {
			err = g.endMember()
		}
	}
	return n, damaged("gzip", err)
}

func (g *gzipReader) startMember() error {
	for { // Tape-sized archives end in zeros.
		next, err := g.in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] != 0 {
			break
		}
		_, _ = g.in.Discard(1) // It was peeked.
	}
	if err := skipHeader(g.in); err != nil {
		return damaged("gzip", err)
	}
	g.sum, g.partial = 0, false
	if g.mark == nil {
		g.member = flate.NewReader(g.in)
		return nil
	}
	start := Mark{Plain: g.plain, Stored: g.stored()}
	g.mark(start)
	g.member = flate.NewReaderOpts(g.in, flate.WithEobCallback(func(c flate.InflateCheckpoint) {
		if !c.Final {
			g.mark(Mark{start.Plain + c.UncompressedOffset, start.Stored + c.CompressedOffset, c.BitOffset, c.Window})
		}
	}))
	return nil
}

func skipHeader(in *bufio.Reader) (err error) {
	const hasSum, hasExtra, hasName, hasComment = 2, 4, 8, 16
	var head [10]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return err
	}
	if string(head[:3]) != gzipMagic {
		return errors.New("other data follows it")
	}
	flags := head[3]
	if flags&hasExtra != 0 {
		if _, err = io.ReadFull(in, head[:2]); err == nil {
			_, err = in.Discard(int(binary.LittleEndian.Uint16(head[:])))
		}
	}
	for _, text := range []byte{hasName, hasComment} {
		if flags&text != 0 && err == nil {
			_, err = in.ReadSlice(0)
		}
	}
	if flags&hasSum != 0 && err == nil {
		_, err = in.Discard(2)
	}
	return err
}

func (g *gzipReader) endMember() error {
	var trailer [8]byte
	if _, err := io.ReadFull(g.in, trailer[:]); err != nil {
		return err
	}
	if g.member = nil; !g.partial && binary.LittleEndian.Uint32(trailer[:]) != g.sum {
		return errors.New("its checksum is wrong")
	}
	return nil
}

// damaged words a decoder's error. It hides io.EOF, which a caller would take for a clean end.
func damaged(format string, err error) error {
	switch {
	case err == nil || IsFault(err):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s data is cut short; copy or download the file again", format)
	}
	return fmt.Errorf("the %s data is damaged: %v", format, err)
}
