package csv

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// layout is what a scan learns of one file.
type layout struct {
	dialect
	Columns []columnTally `json:"columns"`
}

func (o options) scan(s *shards.Scan) (any, error) {
	d, skip, err := o.sniff(s.Name, s.In)
	if err != nil {
		return nil, err
	}
	file := &layout{dialect: d}
	if file.Columns, err = columnsOf(o.Names); err != nil {
		return nil, err
	}
	rows := d.rows(s.In)
	skipLines(rows, skip)
	var row splitter
	var header []string
	for rows.Scan() {
		err := row.split(d, rows.Text)
		switch {
		case err == nil && row.blank(rows.Text):
		case len(file.Columns) == 0:
			for _, cell := range row.cells {
				header = append(header, string(cell))
			}
			if s.Hash(rows.Text); err == nil {
				file.Columns, err = columnsOf(header)
			}
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", rows.Entry.Line, err)
			}
		case len(header) > 1 && slices.EqualFunc(row.cells, header, func(a []byte, b string) bool { return string(a) == b }):
			// Files that were joined repeat their header.
		default:
			s.Add(rows.Entry)
			s.Hash(rows.Text)
			if err == nil && file.checkWidth(&row) == nil {
				for i, cell := range row.cells {
					file.Columns[i].add(o.notation, cell, rows.Entry.Line)
				}
			}
		}
	}
	if errors.Is(rows.Err, text.ErrUnfinished) {
		return nil, fmt.Errorf("line %d opens a quote that never closes; the file is cut short, or needs `quotes: false`", rows.Entry.Line)
	}
	return file, rows.Err
}

// checkWidth lets delimiters trail a row or the header, and evens out the row's cells.
func (l *layout) checkWidth(row *splitter) error {
	width, had := len(l.Columns), len(row.cells)
	for len(row.cells) > width && text.IsBlank(row.cells[len(row.cells)-1]) {
		row.cells = row.cells[:len(row.cells)-1]
	}
	for len(row.cells) < width && l.Columns[len(row.cells)].Unnamed {
		row.cells = append(row.cells, nil)
	}
	if len(row.cells) != width {
		return fmt.Errorf("it has %d cell(s), but there are %d columns; give one for each, and quote any that holds %q", had, width, l.Delimiter)
	}
	return nil
}
