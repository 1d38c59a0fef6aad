package server

import (
	"bytes"
	"iter"

	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
)

const longestError = 16 << 10

// headers follows the messages of a stream that arrives in pieces of any size.
type headers struct {
	// onError, if set, is shown up to longestError bytes of each error's body.
	onError func(body []byte)

	header  [protocol.HeaderSize]byte
	filled  int
	left    uint64 // of the present message's body
	keeping bool
	kept    []byte
}

// in yields the kind and body size of each message whose header ends in the stream's next piece.
func (h *headers) in(piece []byte) iter.Seq2[protocol.Kind, uint64] {
	return func(yield func(protocol.Kind, uint64) bool) {
		for len(piece) > 0 {
			piece = h.skipBody(piece)
			taken := copy(h.header[h.filled:], piece)
			if h.filled, piece = h.filled+taken, piece[taken:]; h.filled < len(h.header) {
				continue
			}
			m, size, _ := protocol.ReadHeader(bytes.NewReader(h.header[:]))
			h.filled, h.left = 0, size
			h.keeping, h.kept = m.Kind == protocol.Error && size > 0 && h.onError != nil, nil
			if !yield(m.Kind, size) {
				return
			}
		}
	}
}

func (h *headers) skipBody(piece []byte) (rest []byte) {
	n := int(min(h.left, uint64(len(piece))))
	if h.left -= uint64(n); h.keeping {
		h.kept = append(h.kept, piece[:min(n, longestError-len(h.kept))]...)
		if h.keeping = h.left > 0; !h.keeping {
			h.onError(h.kept)
		}
	}
	return piece[n:]
}
