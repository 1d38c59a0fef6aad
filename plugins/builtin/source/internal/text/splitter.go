package text

import (
	"cmp"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/buffers"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Next is Scan, but passes over blank lines unless KeepBlank is set.
func (s *Scanner) Next() bool {
	for s.Scan() {
		if s.KeepBlank || !IsBlank(s.Text) {
			return true
		}
	}
	return false
}

// Append makes a Scanner a shards.Splitter.
func (s *Scanner) Append(content []byte) ([]byte, index.Entry, error) {
	if !s.Next() {
		return content, s.Entry, cmp.Or(s.Err, io.EOF)
	}
	return buffers.Append(content, s.Text), s.Entry, nil
}

// Place implements shards.Splitter.
func (s *Scanner) Place() (at shards.Place, more bool) {
	return shards.Place{Offset: s.in.Offset(), Lines: s.lines}, true
}

// MoveTo implements shards.Splitter.
func (s *Scanner) MoveTo(at shards.Place) error {
	s.lines = at.Lines
	return s.in.SkipTo(at.Offset)
}
