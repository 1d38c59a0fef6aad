package shards

import "sync"

// forecast says which blocks to load before they are asked for. It acts only when a block is read,
// so that nothing is fetched for samples that come from a cache or lie far ahead.
type forecast struct {
	mu      sync.Mutex
	windows map[int]window // by each block of its now
	// newest is the last block that was read, and streak counts the blocks before it that came in order.
	newest, streak int
}

type window struct{ now, next []int }

func (f *forecast) anticipate(now, next []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.windows == nil {
		f.windows = map[int]window{}
	}
	for _, block := range now {
		f.windows[block] = window{now, next}
	}
}

// after notes a read of a block, of count in all, and returns those to load.
func (f *forecast) after(block, count int) (next []int) {
	const ahead = 6
	f.mu.Lock()
	defer f.mu.Unlock()
	if w, ok := f.windows[block]; ok {
		for _, b := range w.now {
			delete(f.windows, b)
		}
		return w.next
	}
	switch block - f.newest {
	case 0, -1: // Workers pass a block's end at different times.
	case 1:
		f.newest, f.streak = block, f.streak+1
		for b := block + 1; b < min(block+1+ahead, count) && f.streak > 1 && f.windows == nil; b++ {
			next = append(next, b)
		}
	default:
		f.newest, f.streak = block, 0
	}
	return next
}
