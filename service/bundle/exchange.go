package bundle

import (
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/service/link"
)

// In an exchange the sender sends its Manifest, the receiver lists the files that it lacks, the sender sends those
// in pieces, and the receiver answers with an empty message. A receiver that refuses ends the stream.
const piece = 1 << 20

// Send is the other end of Receive. The stream can be used further once it returns nil.
func (b *Bundle) Send(stream link.Stream) error {
	var missing []File
	if err := stream.SendJSON(b.Manifest); err != nil && err != io.EOF {
		return err
	}
	if err := stream.ReceiveJSON(&missing); err != nil {
		return err
	}
	for _, f := range missing {
		if err := b.sendFile(stream, f); err == io.EOF {
			break // The receiver has refused, and its answer says why.
		} else if err != nil {
			return err
		}
	}
	_, err := stream.Receive()
	return err
}

func (b *Bundle) sendFile(stream link.Stream, f File) error {
	file, err := b.Open(f.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	for left := f.Size; left > 0; left -= piece {
		data := make([]byte, min(left, piece))
		if _, err := io.ReadFull(file, data); err != nil {
			return fmt.Errorf("cannot read %s to its end: %w", b.paths[f.Digest], err)
		}
		if err := stream.Send(data); err != nil {
			return err
		}
	}
	return nil
}

// Receive takes a bundle into the store. Each vet may refuse it before any file is sent.
func (s *Store) Receive(stream link.Stream, vet ...func(Manifest) error) (m Manifest, err error) {
	if err := stream.ReceiveJSON(&m); err != nil {
		return m, err
	}
	for _, accept := range vet {
		if err := accept(m); err != nil {
			return m, err
		}
	}
	missing, err := s.Missing(m)
	if err != nil {
		return m, err
	}
	if err := stream.SendJSON(missing); err != nil {
		return m, err
	}
	for _, f := range missing {
		if err := s.Put(f, &streamReader{stream: stream}); err != nil {
			return m, err
		}
	}
	return m, stream.Send()
}

// streamReader reads a stream's messages as one run of bytes.
type streamReader struct {
	stream link.Stream
	left   []byte
}

func (p *streamReader) Read(into []byte) (n int, err error) {
	for len(p.left) == 0 && err == nil {
		p.left, err = p.stream.Receive()
	}
	n = copy(into, p.left)
	p.left = p.left[n:]
	return n, err
}
