package parquet

import "github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"

// markNulls notes what a file's statistics say of a column's nulls.
func (f *footer) markNulls(file *dataFile, l *leaf, column int) (err error) {
	var mayHaveNulls bool
	l.AllNull = true
	for group, stored := range f.Metadata().RowGroups {
		chunk := &stored.Columns[column].MetaData
		stats := &chunk.Statistics
		// A count of 0 may be none at all.
		uncounted := stats.NullCount == 0 && stats.MinValue == nil && stats.Min == nil
		mayHaveNulls = mayHaveNulls || stats.NullCount > 0 || uncounted
		l.HasNulls = l.HasNulls || stats.NullCount > 0
		switch {
		case l.Untyped || stored.NumRows == 0 || stats.NullCount == chunk.NumValues:
		case l.AllNull && uncounted && l.Defined > 0:
			if l.AllNull, err = f.pagesAreNull(file, group, column); err != nil {
				return err
			}
		default:
			l.AllNull = false
		}
	}
	l.Nullable = l.Nullable && mayHaveNulls
	return nil
}

// pagesAreNull reads a column that has no statistics, if it is small enough to hold nothing but nulls.
func (f *footer) pagesAreNull(file *dataFile, group, column int) (bool, error) {
	const headers = 1 << 10
	chunk := f.chunk(group, column)
	if max(chunk.TotalUncompressedSize, chunk.TotalCompressedSize) > headers+chunk.NumValues/2 {
		return false, nil
	}
	r := file.newChunkReader(&f.leaves[column], new(locate(chunk, nil, 0, 0)))
	defer r.release()
	found, err := r.findValue()
	if stream.IsFault(err) {
		return false, err
	}
	return !found && err == nil, nil // Damage fails the rows, if the column is used.
}

func (r *chunkReader) findValue() (found bool, err error) {
	defer guard(&err)
	for r.pages.size() > 0 && !found && err == nil {
		var h *header
		if h, err = r.nextHeader(); err == nil && h.isData() {
			err = r.openPage(h)
			found = r.present(r.leaf) > 0
		}
	}
	return found, err
}
