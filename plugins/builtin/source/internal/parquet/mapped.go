package parquet

import (
	"context"
	"io"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
)

// mapped returns the one slice that lies in a mapped file, or nil.
func (v *values) mapped() *[]byte {
	switch {
	case v == nil || !v.inFile.InUse():
		return nil
	case v.Kind == record.Tensor:
		return &v.fixed
	}
	return &v.content
}

func (s *segment) isMapped() bool {
	return slices.ContainsFunc(s.columns, func(v *values) bool { return v.mapped() != nil })
}

// confirm fails if the file has been written to, which a mapped column shows at once.
func (s *segment) confirm(ctx context.Context) error {
	return s.table.Use(ctx, s.file, func(storage.File, io.ReaderAt) error { return nil })
}

// Unchanged is as op.Columnar describes it.
func (s *segment) Unchanged() bool { return !s.isMapped() || s.confirm(context.Background()) == nil }

func (s *segment) readMapped(ctx context.Context, c *op.Chunk, rows []op.Row) error {
	fault := ipc.UseMapped(func() error { return s.readRows(ctx, c, rows) })
	err := s.confirm(ctx)
	if err == nil {
		return fault
	}
	for _, row := range rows {
		row.Item.Key = s.table.Key(s.file, s.first+int64(row.N))
		row.Item.Fail(op.SourceStep, err)
	}
	return ctx.Err()
}
