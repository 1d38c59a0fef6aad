package op

import (
	"context"
	"fmt"
	"iter"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Chunk is the samples that one worker holds. A kernel changes them in place.
//
// A kernel owns the payloads of its items unless they are Shared. It keeps no reference to the chunk
// or its memory once it returns, and never frees any: the executor takes back what no field uses.
type Chunk struct {
	Items []Item
	// Memory backs Alloc and Output. If it is nil they use the Go heap, as tests may want.
	Memory Memory
	// Instructions is where a kernel that counts its own work, exactly, adds that count.
	Instructions int64
	// Counting asks for a count that does not depend on earlier calls, however long that takes.
	Counting bool
	// LeaveUnread, if set, is the field for which a source or a step that reads files may give an Item's Unread.
	LeaveUnread string
	// PreparedBytes is where the kernel of a step that has Prepare or a SeekIndex adds the size that this gives, or would give.
	PreparedBytes int64
	// SeekIndexes, if set, is where a step that has a SeekIndex keeps them.
	SeekIndexes SeekIndexes
	// DraftableBytes is where a step that OffersDraft adds the size of each result that a draft could reduce.
	DraftableBytes int64
}

// Memory is the executor's side of a Chunk.
type Memory interface {
	Alloc(n int) []byte
	// Slot returns the item's place in its batch, if the running kernel is the last to touch the
	// field and the batch takes such a tensor. Otherwise it returns nil.
	Slot(item *Item, field string, dtype record.DType, shape record.Shape) []byte
}

// Item is one sample and what has become of it.
type Item struct {
	record.Sample
	// Index is the sample's position in its Dataset. Slot is the executor's own.
	Index int64
	Slot  int
	// Unread, if set, stands for the bytes of the field that a later step Opens.
	Unread Unread
	// Dropped is set by a Filter.
	Dropped bool
	// Children is set by a FlatMap, which gives them only Fields. They replace the item, so none
	// drops it. Payloads that several children use must be Shared.
	Children []record.Sample
	// Err and FailedStep are set by Fail.
	Err        error
	FailedStep string
}

// Live reports whether kernels still work on the item.
func (it *Item) Live() bool { return it.Err == nil && !it.Dropped }

// Fail records that a step could not process the item. Unless err is marked Transient or Fatal, the
// same sample would fail again, so on_error may skip it.
func (it *Item) Fail(stepID string, err error) { it.FailedStep, it.Err = stepID, err }

// Need returns a field that must be there.
func (it *Item) Need(name string) (*record.Value, error) {
	if v := it.Get(name); v != nil {
		return v, nil
	}
	names := make([]string, len(it.Fields))
	for i, f := range it.Fields {
		names[i] = f.Name
	}
	return nil, Unknown("field", name, names)
}

// Live yields the items that have neither failed nor been dropped.
func (c *Chunk) Live() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := range c.Items {
			if it := &c.Items[i]; it.Live() && !yield(it) {
				return
			}
		}
	}
}

// Alloc returns n pooled bytes of unspecified content, aligned for any element type.
func (c *Chunk) Alloc(n int) []byte {
	if c.Memory == nil {
		return record.NewAligned(n)
	}
	return c.Memory.Alloc(n)
}

// leastReserved is the size below which memory is not worth waiting for.
const leastReserved = 1 << 20

// Reserve waits until the memory budget has room for the next large piece of work. A decoder calls it with the
// size that a header states, and adds what it will take outside the chunk. The room counts until the kernel
// returns, and Alloc draws on it. The caller must hold nothing that another worker may wait for.
func (c *Chunk) Reserve(bytes int64) error {
	if bytes < leastReserved {
		return nil
	}
	if budgeted, ok := c.Memory.(interface{ Reserve(int64) error }); ok {
		return budgeted.Reserve(bytes)
	}
	return nil
}

// Tensor returns a pooled tensor of unspecified content.
func (c *Chunk) Tensor(dtype record.DType, role record.Role, shape record.Shape) record.Value {
	return record.Value{Kind: record.Tensor, DType: dtype, Role: role, Shape: shape, Data: c.Alloc(shape.Len() * dtype.Size())}
}

// Output is Tensor for the value that the kernel will leave in the item's field. Where it can, it
// returns the item's place in the batch, which saves a copy. A kernel calls it at most once per
// item and field.
func (c *Chunk) Output(it *Item, field string, dtype record.DType, role record.Role, shape record.Shape) record.Value {
	if c.Memory != nil {
		if slot := c.Memory.Slot(it, field, dtype, shape); slot != nil {
			return record.Value{Kind: record.Tensor, DType: dtype, Role: role, Shape: shape, Data: slot}
		}
	}
	return c.Tensor(dtype, role, shape)
}

// Own makes v safe to write to, by copying it if it is Shared.
func (c *Chunk) Own(v *record.Value) {
	if v.Shared {
		*v = v.CloneWith(c.Alloc)
	}
}

// Wait runs f, which mostly waits for storage. Meanwhile another worker may have this one's core, and
// the executor keeps as many such calls in flight as it takes to hide their delay.
func (c *Chunk) Wait(f func()) {
	if waiter, ok := c.Memory.(interface{ Wait(func()) }); ok {
		waiter.Wait(f)
	} else {
		f()
	}
}

// KernelFunc is a function as a Kernel.
type KernelFunc func(ctx context.Context, c *Chunk) error

// Run calls f.
func (f KernelFunc) Run(ctx context.Context, c *Chunk) error { return f(ctx, c) }

// Each makes a Kernel that calls f on each live item. An error or a panic fails that item.
func Each(stepID string, f func(c *Chunk, it *Item) error) Kernel {
	one := func(c *Chunk, it *Item) (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %v", r)
			}
		}()
		return f(c, it)
	}
	return KernelFunc(func(_ context.Context, c *Chunk) error {
		for it := range c.Live() {
			if err := one(c, it); err != nil {
				it.Fail(stepID, err)
			}
		}
		return nil
	})
}
