package media

import (
	"context"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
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
	for {
		e, isNew := recent.hold(id)
		if isNew {
			return recent.fill(id, e, in.Memory, func() (*Table, error) { return loadOrBuild(ctx, in, id, build) })
		}
		select {
		case <-ctx.Done():
			return nil, op.Transient(ctx.Err())
		case <-e.done:
		}
		// Another's failure may have been its context's, so each who meets one tries for itself.
		if e.table != nil {
			return e.table, nil
		}
	}
}

// recentTables keeps the tables that were used last, in two generations. When the young one is full, the old is dropped.
type recentTables struct {
	mu         sync.Mutex
	young, old map[identity]*recentTable
	youngBytes int64
}

// generationTables is few, since a small table is quick to load again. The bytes are for those of long files.
const generationTables = 512

func generationBytes(budget op.Budget) int64 {
	if rationed, ok := budget.(op.Rationed); ok {
		return min(rationed.Ration()/4, 256<<20)
	}
	return 32 << 20
}

var recent = recentTables{young: map[identity]*recentTable{}}

type recentTable struct {
	done   chan struct{}
	table  *Table // set before done is closed, unless it could not be had
	charge charge
}

// hold returns the entry of a file. If that is new, the caller must fill it.
func (r *recentTables) hold(id identity) (e *recentTable, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e = r.young[id]; e != nil {
		return e, false
	}
	if e = r.old[id]; e != nil {
		delete(r.old, id)
		r.add(id, e)
		return e, false
	}
	e = &recentTable{done: make(chan struct{})}
	r.young[id] = e
	return e, true
}

func (r *recentTables) fill(id identity, e *recentTable, budget op.Budget, load func() (*Table, error)) (table *Table, err error) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		defer close(e.done)
		r.drop(r.young, id)
		r.drop(r.old, id)
		if e.table = table; table != nil {
			e.charge.set(budget, table.memory())
			r.add(id, e)
		}
	}()
	return load()
}

func (r *recentTables) add(id identity, e *recentTable) {
	if r.youngBytes > generationBytes(e.charge.budget) || len(r.young) >= generationTables {
		for id := range r.old {
			r.drop(r.old, id)
		}
		r.young, r.old, r.youngBytes = map[identity]*recentTable{}, r.young, 0
	}
	r.young[id] = e
	r.youngBytes += e.charge.bytes
}

func (r *recentTables) drop(generation map[identity]*recentTable, id identity) {
	if e := generation[id]; e != nil {
		e.charge.set(nil, 0)
		delete(generation, id)
	}
}
