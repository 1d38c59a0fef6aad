package webdataset

import (
	"bytes"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// segmentSamples decides the shuffled order of a stream, and so is part of every checkpoint.
const segmentSamples = 256

// splitter makes a record of each sample's members, as they are stored.
type splitter struct {
	*walker
	pending *member // the first of the next sample
}

func newSplitter(in *stream.Reader) *splitter {
	t := newWalker(in)
	t.headers = new(bytes.Buffer)
	return &splitter{walker: t}
}

func (s *splitter) Append(content []byte) (_ []byte, e index.Entry, err error) {
	if s.pending == nil {
		if s.pending, err = s.next(); err == nil && s.pending == nil {
			err = io.EOF
		}
		if err != nil {
			return content, e, err
		}
	}
	e.Start = s.pending.start
	for start := len(content); ; {
		content = buffers.Extend(content, (start-len(content))&(tarBlock-1)) // The last member's padding is never read.
		content = buffers.Append(content, s.headers.Bytes())
		size := int(storedSize(s.pending.Header))
		content = buffers.Extend(content, size)
		if _, err := io.ReadFull(s.in, content[len(content)-size:]); err != nil {
			return content, e, s.explain(err)
		}
		if s.pending, err = s.next(); s.pending == nil || s.pending.first || err != nil {
			return content, e, err
		}
	}
}

func (s *splitter) Place() (at shards.Place, more bool) {
	if s.pending == nil {
		return at, false
	}
	return shards.Place{Offset: s.pending.start}, true
}

func (s *splitter) MoveTo(at shards.Place) error {
	s.header = at.Offset
	return nil
}
