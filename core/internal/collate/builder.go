// Package collate joins samples into batches.
package collate

import (
	"sync"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/internal/memory"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// largeItem is the size from which an item of a list is worth a buffer of its own, which it can be
// written to before the other items' sizes are known.
const largeItem = 256 << 10

// Builder collects one batch. Workers fill different rows at the same time, in any order.
type Builder struct {
	spec    plan.Batch
	buffers *Buffers
	keys    []string
	patient atomic.Bool
	refusal atomic.Pointer[Error]

	mu      sync.Mutex
	columns []*column
	kept    memory.Arena // values that have no place in a slab
	// loose is the bytes that the filled rows have outside slabs.
	filled, loose int64
}

// column is one field. Its slab is laid out for the first tensor to arrive. Whether that was right
// shows only in Finish, so that arrival order decides nothing.
type column struct {
	name   string
	values []record.Value
	set    []bool
	slab   []byte
	dtype  record.DType
	shape  record.Shape
	// own holds, by row, the buffers of a list's large items.
	own map[int][]byte
	// member means that the values were taken from a column of structs. inList means that they have a row
	// for each of a list of objects, and so need not be alike.
	member, inList bool
}

// NewBuilder starts a batch with room for rows samples.
func NewBuilder(spec plan.Batch, rows int, buffers *Buffers, pool *memory.Pool) *Builder {
	return &Builder{spec: spec, buffers: buffers, keys: make([]string, rows), kept: memory.Arena{Pool: pool, Budget: buffers.Budget}}
}

// SetPatient says that the trainer is about to get the batch before this one, and so to drop the one
// before that. The first few rows of a large field are then kept aside, so that this batch can take the
// dropped one's memory rather than more.
func (b *Builder) SetPatient(patient bool) { b.patient.Store(patient) }

// Slot returns the place of a row's tensor in the batch, or nil if it has none yet.
func (b *Builder) Slot(row int, field string, dtype record.DType, shape record.Shape) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.slot(b.column(field), row, &record.Value{Kind: record.Tensor, DType: dtype, Shape: shape})
}

func (b *Builder) column(name string) *column {
	if c := b.find(name); c != nil {
		return c
	}
	c := &column{name: name, values: make([]record.Value, len(b.keys)), set: make([]bool, len(b.keys))}
	b.columns = append(b.columns, c)
	return c
}

func (b *Builder) slot(c *column, row int, v *record.Value) []byte {
	if v.Kind != record.Tensor {
		return nil
	}
	size := v.Shape.Len() * v.DType.Size()
	if size >= largeItem {
		if join, _ := b.spec.Join(c.name, v.Type()); join.List {
			return b.ownBuffer(c, row, size)
		}
	}
	if c.slab == nil {
		const large, share = 4 << 20, 12
		early := b.patient.Load() && size*len(b.keys) >= large && row < len(b.keys)/share
		if _, ragged := b.spec.Join(c.name, v.Type()); ragged || size == 0 || !b.mayAllocate(len(b.keys), size) || early {
			return nil
		}
		c.slab, c.dtype, c.shape = b.buffers.Alloc(size*len(b.keys)), v.DType, v.Shape
	}
	if c.dtype != v.DType || c.shape != v.Shape {
		return nil
	}
	return c.slab[row*size : (row+1)*size : (row+1)*size]
}

func (b *Builder) ownBuffer(c *column, row, size int) []byte {
	if c.own == nil {
		c.own = map[int][]byte{}
	}
	if len(c.own[row]) != size {
		c.own[row] = b.buffers.Alloc(size)
	}
	return c.own[row]
}

// Put copies a sample into a row, but for the fields that already lie in their slots.
func (b *Builder) Put(row int, s *record.Sample) {
	const usualFields = 8
	b.keys[row] = s.Key
	for i, p := range b.place(row, s, make([]placement, 0, usualFields)) {
		v := s.Fields[i].Value
		if !p.isSlot {
			v = cloneInto(p.memory, v)
		} else {
			if &p.memory[0] != &v.Data[0] {
				copy(p.memory, v.Data)
			}
			v.Data, v.Shared = p.memory, false
		}
		p.column.values[row], p.column.set[row] = v, true
	}
}

// placement is where one field of a row goes.
type placement struct {
	column *column
	memory []byte
	isSlot bool // of the batch itself
}

// place finds room for each field, so that the copies need no lock. It finds none in a batch that is refused.
func (b *Builder) place(row int, s *record.Sample, places []placement) []placement {
	b.mu.Lock()
	defer b.mu.Unlock()
	var loose int
	for i := range s.Fields {
		f := &s.Fields[i]
		c := b.columnNear(i, f.Name)
		p := placement{column: c, memory: b.slot(c, row, &f.Value)}
		if b.Refused() {
			return nil
		}
		p.isSlot = p.memory != nil
		if !p.isSlot {
			p.memory = b.kept.Alloc(packedSize(&f.Value))
		}
		if !p.isSlot || c.own != nil {
			loose += len(p.memory)
		}
		places = append(places, p)
	}
	b.filled++
	if loose > 0 {
		b.loose += int64(loose)
		b.Refuse(CheckGrowth(b.buffers.Budget, int64(len(b.keys)), b.filled, b.loose))
	}
	return places
}

// columnNear is column for a field that is probably the i-th, since samples mostly have theirs in one order.
func (b *Builder) columnNear(i int, name string) *column {
	if i < len(b.columns) && b.columns[i].name == name {
		return b.columns[i]
	}
	return b.column(name)
}
