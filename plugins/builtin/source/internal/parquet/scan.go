package parquet

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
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
	// HasStructs means that the leaves list the structs around them.
	HasStructs bool `json:"has_structs,omitzero"`
	// Contents is read only when a segment of the file is.
	Contents index.Blob `json:"contents"`
}

// contents says where a file's rows are.
type contents struct {
	Leaves []leaf `json:"leaves"`
	// Segments each hold a piece for each leaf.
	Segments []index.Blob         `json:"segments"`
	Large    map[int64]*largePage `json:"large,omitzero"`
	size     int64
}

func (c *contents) Size() int64 { return c.size }
func (c *contents) Release()    {}

// scanner indexes one file.
type scanner struct {
	*shards.Scan
	footer   *footer
	file     *dataFile
	columns  []string // as the parameter has them
	contents contents
}

func scan(pass *shards.Scan, columns []string) (any, error) {
	f, err := readFooter(pass.Ctx, pass.File)
	if err != nil {
		return nil, err
	}
	s := &scanner{Scan: pass, footer: f, columns: columns, contents: contents{Leaves: f.leaves, Large: map[int64]*largePage{}}}
	s.file = &dataFile{ctx: pass.Ctx, data: pass.File, remote: pass.Remote, large: s.contents.Large}
	file := &layout{Leaves: slices.Clone(f.leaves), Classes: f.classes(), HasStructs: true}
	for i := range file.Leaves {
		if err := f.markNulls(s.file, &file.Leaves[i], i); err != nil {
			return nil, err
		}
	}
	s.file.addCopy = func(run []byte) (int64, error) {
		s.HoldsContent = true
		return s.Put(run).Offset, nil
	}
	for i, group := range f.Metadata().RowGroups {
		if !s.Head && group.NumRows > 0 {
			if err := s.addGroup(i); err != nil {
				return nil, err
			}
		}
		size, _ := measure(&group)
		s.Hash(fmt.Append(nil, group.NumRows, size))
		s.Count += group.NumRows
	}
	text, err := json.Marshal(s.contents)
	file.Contents = s.Put(text)
	return file, err
}

// addGroup cuts a row group into segments.
func (s *scanner) addGroup(group int) (err error) {
	stored, leaves := &s.footer.Metadata().RowGroups[group], s.footer.leaves
	size, widest := measure(stored)
	cuts, pages, large := []int64{0}, make([][]page, len(leaves)), make([][]int64, len(leaves))
	for i := 0; i < len(leaves) && size > wholeGroup && stored.NumRows > 1; i++ {
		chosen := column.Chosen(s.columns, leaves[i].Name)
		if chosen || i == widest {
			pages[i], err = s.footer.findPages(s.file, s.In, group, i)
		}
		if chosen && err == nil {
			large[i], err = s.file.indexLargePages(&leaves[i], s.footer.chunk(group, i), pages[i])
		}
		if err != nil {
			return fmt.Errorf("column %q of row group %d: %w", leaves[i].Name, group, err)
		}
		if i == widest {
			cuts = cut(pages[i], stored.NumRows, size)
		}
	}
	pieces := make([]piece, len(leaves))
	for j, end := range append(slices.Clone(cuts[1:]), stored.NumRows) {
		for i := range pieces {
			p := locate(s.footer.chunk(group, i), pages[i], cuts[j], end-cuts[j])
			p.Large = slices.ContainsFunc(large[i], func(offset int64) bool { return p.Dictionary.has(offset) || p.Pages.has(offset) })
			pieces[i] = p
		}
		encoded, err := binary.Append(nil, binary.LittleEndian, pieces)
		if err != nil {
			return err
		}
		s.contents.Segments = append(s.contents.Segments, s.Put(encoded))
		s.Blocks = append(s.Blocks, index.Block{First: s.Count + cuts[j], End: size / int64(len(cuts))})
	}
	return nil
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
	for _, p := range append(slices.Clone(pages), page{row: rows}) {
		if span := p.row - start; span >= least || span > 0 && p.row == rows {
			parts := (span + most - 1) / most
			for part := range parts {
				cuts = append(cuts, start+part*(span/parts))
			}
			start = p.row
		}
	}
	return cuts
}
