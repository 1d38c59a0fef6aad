package media

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
)

// identity tells files apart, and the versions of one.
type identity struct {
	name string
	info storage.Info
	// kind tells the tables of one file apart. It is empty for that of its frames.
	kind string
}

func (in Input) identity() identity {
	if in.File != nil {
		return identity{name: in.Name, info: in.File.Info()}
	}
	return identity{info: storage.Info{Size: in.size(), Stamp: xxhash.Sum64(in.Data)}}
}

// Index returns a file's Table: from memory, from the folder of indexes, or by building it.
func Index(ctx context.Context, in Input) (*Table, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	return tableOf(ctx, in, "", build)
}

type buildFunc func(context.Context, Input) (*Table, error)

func tableOf(ctx context.Context, in Input, kind string, build buildFunc) (*Table, error) {
	if in.File != nil && in.Name == "" {
		return build(ctx, in)
	}
	id := in.identity()
	id.kind = kind
	recent.SetLimits(lru.Limits{Bytes: recentBytes(in.Memory)})
	for {
		var table *Table
		loaded := false
		err := recent.UseOr(ctx, id, func() (*recentTable, error) {
			loaded = true
			t, err := loadOrBuild(ctx, in, id, build)
			if err != nil {
				return nil, err
			}
			held := &recentTable{table: t}
			held.charge.set(in.Memory, t.memory())
			return held, nil
		}, func(held *recentTable) error {
			table = held.table
			return nil
		})
		// Another's failure may have been its context's, so each who meets one tries for itself.
		if err == nil || loaded || ctx.Err() != nil {
			return table, err
		}
	}
}

// recent holds the tables that were used last, by any loader.
var recent = lru.New[identity, *recentTable](lru.Limits{}, nil, nil)

func recentBytes(budget op.Budget) int64 {
	if rationed, ok := budget.(op.Rationed); ok {
		return min(rationed.Ration()/2, 512<<20)
	}
	return 64 << 20
}

// recentTable is charged to the loader that first needed it.
type recentTable struct {
	table  *Table
	charge charge
}

// Size has a floor, so that few small tables are kept: they are quick to load again.
func (r *recentTable) Size() int64 { return max(r.table.memory(), 512<<10) }

func (r *recentTable) Release() { r.charge.set(nil, 0) }
