package csv

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

func (o options) scan(s *shards.Scan) (any, error) {
	r, err := o.read(s)
	if err != nil {
		return nil, err
	}
	return &r.layout, nil
}

// read works out a file's dialect, and goes through the file in it.
func (o options) read(s *shards.Scan) (*reading, error) {
	start, err := o.sniff(s.Name, s.In)
	if err != nil {
		return nil, err
	}
	r, err := o.index(s, start.dialect, start.skip)
	if err != nil {
		return nil, err
	}
	// Only the whole file can show that its quotes are text. Few files need this second pass.
	if !o.quotesGiven && r.quotesAreText() {
		if err := s.Restart(); err != nil {
			return nil, err
		}
		start.Quotes = false
		if r, err = o.index(s, start.dialect, start.skip); err != nil {
			return nil, err
		}
	}
	return r, r.checkQuotes()
}

func (o options) index(s *shards.Scan, d dialect, skip int) (*reading, error) {
	r := o.newReading(d, s.In, skip)
	checked := false
	for s.More() && r.next() {
		if !r.atHeader {
			s.AddRecord(r.in.Entry, r.in.Text)
		}
		s.Hash(r.in.Text)
		if !checked {
			if err := checkNames(r.Columns); err != nil {
				return nil, fmt.Errorf("line %d: %w", r.in.Entry.Line, err)
			}
			checked = true
		}
	}
	return r, r.err
}
