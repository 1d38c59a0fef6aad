package exec

import (
	"runtime/debug"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// tablePass gathers some samples into a table, and applies a stage to it.
type tablePass struct {
	indexes []int64
	stage   *stage
	// batch, if set, takes each field from the last that writes it.
	batch *job
	// counts says that the meters have not seen these samples yet.
	counts bool
	// use gets the result, and the places in indexes of the samples that are left in it. It may refuse them.
	use  func(table *op.Table, keys collate.Keys, kept []int32) bool
	done bool

	table op.Table
	keys  collate.Keys
}

func (t *columnTask) try(pass *tablePass) bool {
	t.run([]*tablePass{pass})
	return pass.done
}

// run gathers the passes' tables together, and marks those that columns could finish as done.
func (t *columnTask) run(passes []*tablePass) {
	w := t.worker
	indexes := w.indexes[:0]
	for _, pass := range passes {
		indexes = append(indexes, pass.indexes...)
	}
	w.indexes = indexes
	if len(indexes) == 0 {
		return
	}
	if source, ok := t.program.dataset.(op.Gatherer); ok {
		t.runGathered(source, passes, indexes)
		return
	}
	asked := w.doing.begin(op.SourceStep, []op.Item{{Index: indexes[0]}})
	rows, err := w.Segments.Locate(t.ctx, len(indexes), func(i int) int64 { return indexes[i] })
	w.doing.end()
	if err != nil {
		return
	}
	defer rows.Release()
	read := time.Since(asked)
	if w.CPU.Acquire(t.ctx) != nil {
		return
	}
	defer w.CPU.Release()
	defer w.arena.Reset()
	columns, keys := findColumns(t.program.columns, rows)
	if columns == nil {
		return
	}
	// What the machine cannot hold goes on as rows, which say why.
	w.workFor(t.ctx, passes[0].batch)
	if w.chunk.Reserve(gatheredSize(columns, rows)) != nil {
		return
	}
	start := time.Now()
	if readable(func() bool { return t.gather(passes, columns, keys, rows) }) && !slices.ContainsFunc(rows.Segments, hasChanged) {
		t.applyAll(passes, read, start)
	}
}

// readable reports false if read meets a mapped file that has been cut short. Rows then say so.
func readable(read func() bool) bool {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil, interface{ Addr() uintptr }:
		default:
			panic(cause)
		}
	}()
	return read()
}

func hasChanged(s op.Segment) bool {
	mapped, ok := s.(interface{ Unchanged() bool })
	return ok && !mapped.Unchanged()
}

// applyAll finishes the passes, whose tables have been gathered since start.
func (t *columnTask) applyAll(passes []*tablePass, read time.Duration, start time.Time) {
	w := t.worker
	t.program.reading.addBusy(read + time.Since(start))
	// The tables outlive each pass, whose steps then reuse the memory of those before.
	gathered := w.arena.Split()
	var stepBytes int64
	for _, pass := range passes {
		pass.done = pass.apply(w, t.program.reading)
		stepBytes = max(stepBytes, w.arena.Reset())
	}
	t.spent.Read += read
	t.spent.Compute += time.Since(start)
	t.spent.PeakBytes = max(t.spent.PeakBytes, gathered.Reset()+stepBytes)
}

// findColumns returns, for each field, its column in each segment. It returns nil if one is missing.
func findColumns(fields []sourceColumn, rows feed.Rows) (columns [][]*record.Column, keys collate.Keys) {
	segments := len(rows.Segments)
	all := make([]*record.Column, len(fields)*segments)
	for i, segment := range rows.Segments {
		columnar, ok := segment.(op.Columnar)
		if !ok {
			return nil, keys
		}
		prefix, first := columnar.Keys()
		keys.Prefixes, keys.Firsts = append(keys.Prefixes, prefix), append(keys.Firsts, first)
		for f, field := range fields {
			all[f*segments+i] = columnar.Column(field.name)
		}
	}
	if slices.Contains(all, nil) {
		return nil, keys
	}
	return slices.AppendSeq([][]*record.Column{}, slices.Chunk(all, segments)), keys
}

func gatheredSize(columns [][]*record.Column, rows feed.Rows) (bytes int64) {
	for _, parts := range columns {
		bytes += collate.EstimateSize(parts, collate.Picks{Part: rows.Segment, Row: rows.Row})
	}
	return bytes
}

// gather fills the passes' tables, one column of all of them at a time.
func (t *columnTask) gather(passes []*tablePass, columns [][]*record.Column, keys collate.Keys, rows feed.Rows) bool {
	w, fields := t.worker, t.program.columns
	at := 0
	for _, pass := range passes {
		n := len(pass.indexes)
		keys.Picks = collate.Picks{Part: rows.Segment[at:][:n], Row: rows.Row[at:][:n]}
		pass.keys, pass.table = keys, op.Table{Rows: n, Columns: make(map[string]record.Column, len(fields))}
		at += n
	}
	lengths := make([]int, len(rows.Segments))
	for i, segment := range rows.Segments {
		lengths[i] = segment.Len()
	}
	w.sweep.Plan(collate.Picks{Part: rows.Segment, Row: rows.Row}, lengths)
	for f, field := range fields {
		all, swept := w.sweep.Gather(columns[f])
		if !swept {
			collate.Prefetch(columns[f], len(rows.Row))
		}
		first := 0
		for _, pass := range passes {
			into := t.allocFor(pass, field)
			if swept {
				pass.table.Columns[field.name] = collate.CopyRows(all, first, pass.table.Rows, into)
				first += pass.table.Rows
				continue
			}
			column, ok := collate.Gather(columns[f], pass.keys.Picks, into)
			if !ok {
				return false
			}
			pass.table.Columns[field.name] = column
		}
	}
	return true
}

// allocFor gives a column the memory of its batch, if no step touches it.
func (t *columnTask) allocFor(pass *tablePass, field sourceColumn) func(int) []byte {
	if pass.batch != nil && field.final {
		return pass.batch.buffers.Alloc
	}
	return t.worker.arena.Alloc
}

// apply runs the stage and then use. The meters count the samples only if both succeed, since rows count them otherwise.
func (pass *tablePass) apply(w *worker, reading *meter) bool {
	c, table, units := &w.chunk, &pass.table, pass.stage.units
	defer func() { w.unit, w.whole = nil, nil }()
	kept, reached := make([]int32, table.Rows), make([]int, len(units))
	for i := range kept {
		kept[i] = int32(i)
	}
	for i := 0; i < len(units) && table.Rows > 0; i++ {
		start := time.Now()
		if pass.batch != nil {
			w.unit, w.whole = &units[i], pass.batch
		}
		if !units[i].nodes[0].Step.Columns(c, table) {
			return false
		}
		reached[i] = table.Rows
		if table.Keep != nil {
			kept = compact(table, kept, c.Alloc)
		}
		units[i].meter.addBusy(time.Since(start))
	}
	if !pass.use(table, pass.keys, kept) {
		return false
	}
	if pass.counts {
		reading.add(len(pass.indexes), 0)
		for i, samples := range reached {
			units[i].meter.add(samples, 0)
		}
	}
	return true
}

// compact leaves a table with only the rows that a filter keeps, and does the same to a list of its rows.
func compact(table *op.Table, rows []int32, alloc func(int) []byte) []int32 {
	keep := table.Keep
	table.Keep = nil
	if len(keep) == table.Rows {
		return rows
	}
	picks := collate.Picks{Part: make([]int32, len(keep)), Row: keep}
	for name, column := range table.Columns {
		table.Columns[name], _ = collate.Gather([]*record.Column{&column}, picks, alloc) // A part of one column fits.
	}
	table.Rows = len(keep)
	for i, row := range keep {
		rows[i] = rows[row]
	}
	return rows[:table.Rows]
}

// sourceColumn is a field that is gathered. Final says that the batch gets it as it is.
type sourceColumn struct {
	name  string
	final bool
}

func sourceColumns(p *plan.Plan) (columns []sourceColumn) {
	units := p.Units(p.Steps)
	leaves := p.Source.Info.Schema.Leaves()
	for _, name := range leaves.Names() {
		if !p.Source.Wants(name) {
			continue
		}
		join, ragged := p.Batch.Join(name, leaves.Fields[name].NotNull())
		columns = append(columns, sourceColumn{name, untouched(name, units) && (!ragged || join.Jagged)})
	}
	return columns
}
