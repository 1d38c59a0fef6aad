package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

const (
	// A row group up to wholeGroup bytes is one block. A larger one is cut where its widest column's
	// pages end, and inside pages that would make a block over largestBlock.
	wholeGroup   = 8 << 20
	largestBlock = 12 << 20
	// bytesPerValue is what a decoded value takes, a string's content apart.
	bytesPerValue = 10
)

// layout is what a scan learns of one file.
type layout struct {
	Leaves  []leaf              `json:"leaves"`
	Classes map[string][]string `json:"classes,omitzero"`
	Groups  []group             `json:"groups"`
}

type group struct {
	First int64 `json:"first"` // the file's row at which it starts
	// Pages lists each column's, if the group has several blocks.
	Pages [][]page `json:"pages,omitzero"`
}

func scan(s *shards.Scan) (meta any, err error) {
	defer func() { // parquet-go trusts parts of a footer.
		if r := recover(); r != nil {
			err = fmt.Errorf("it is damaged: %v", r)
		}
	}()
	f, err := readFooter(s.Ctx, s.File)
	if err != nil {
		return nil, err
	}
	file := &layout{Leaves: slices.Clone(f.leaves), Classes: f.classes()}
	for i := range file.Leaves {
		if err := f.markNulls(s, &file.Leaves[i], i); err != nil {
			return nil, err
		}
	}
	for i, stored := range f.Metadata().RowGroups {
		g := group{First: s.Count}
		cuts := []int64{0}
		size, widest := measure(&stored)
		if size > wholeGroup && stored.NumRows > 1 {
			if g.Pages, err = f.findPages(s, i); err != nil {
				return nil, err
			}
			cuts = cut(g.Pages[widest], stored.NumRows, size)
		}
		for j := 0; j < len(cuts) && stored.NumRows > 0; j++ {
			s.Blocks = append(s.Blocks, index.Block{First: g.First + cuts[j], End: size / int64(len(cuts))})
		}
		s.Hash(fmt.Append(nil, stored.NumRows, size))
		s.Count += stored.NumRows
		file.Groups = append(file.Groups, g)
	}
	return file, nil
}

// measure estimates a row group's size in memory, and finds its largest column.
func measure(g *format.RowGroup) (size int64, widest int) {
	var most int64
	for i := range g.Columns {
		chunk := &g.Columns[i].MetaData
		n := chunk.NumValues * bytesPerValue
		if chunk.Type == format.ByteArray || chunk.Type == format.FixedLenByteArray {
			n += min(max(chunk.TotalUncompressedSize, 0), 1<<40)
		}
		if size += n; n > most {
			most, widest = n, i
		}
	}
	return size, widest
}

// cut returns the first row of each block of a row group.
func cut(pages []page, rows, size int64) (cuts []int64) {
	rowSize := max(1, size/rows)
	least, most := max(1, index.BlockSize/rowSize), max(1, largestBlock/rowSize)
	start := int64(0)
	for _, p := range append(slices.Clone(pages), page{Row: rows}) {
		if span := p.Row - start; span >= least || span > 0 && p.Row == rows {
			parts := (span + most - 1) / most
			for part := range parts {
				cuts = append(cuts, start+part*(span/parts))
			}
			start = p.Row
		}
	}
	return cuts
}
