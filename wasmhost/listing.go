package wasmhost

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// listing is the one file that a guest can read, for as long as it lists that file's records.
//
// A large file takes longer than any time limit, so the limit starts again whenever the guest gets further. It cannot
// get further for ever: the file has an end, and holds a bounded number of records.
type listing struct {
	file op.RecordFile
	// reached is where the furthest read ended.
	reached int64
	sized   bool
}

type listingKey struct{}

// withFile makes an import that works only during a listing. An error of f ends the call as it is, since it
// may be one of storage.
func withFile(f func(l *listing, in *instance, stack []uint64) error) func(*instance, []uint64) error {
	return func(in *instance, stack []uint64) error {
		call, running := in.caller.(*runCall)
		if !running || call.ended {
			return errOutOfTurn
		}
		l, ok := call.ctx.Value(listingKey{}).(*listing)
		if !ok {
			return errOutOfTurn
		}
		if err := f(l, in, stack); err != nil {
			in.interrupt(err)
		}
		return nil
	}
}

// stopClock suspends the time limit. The function that it returns starts that from the beginning.
func (in *instance) stopClock() (restart func()) {
	if !in.deadline.Stop() {
		in.spoilt = true // Its interrupt is on the way.
	}
	return func() { in.deadline.Reset(in.plugin.limits.Time) }
}

func (l *listing) hostSize(in *instance, stack []uint64) error {
	into, err := in.memory.view(stack[0], 8)
	if err != nil {
		return fmt.Errorf("bad call of file_size: %w", err)
	}
	if !l.sized {
		l.sized = true
		defer in.stopClock()()
	}
	n, err := l.file.Size()
	binary.LittleEndian.PutUint64(into, uint64(n))
	return err
}

func (l *listing) hostRead(in *instance, stack []uint64) error {
	offset, length, err := in.rangeAt(stack[0])
	var into []byte
	if err == nil {
		into, err = in.memory.view(stack[1], uint64(min(length, math.MaxUint32)))
	}
	if err != nil {
		return fmt.Errorf("bad call of file_read: %w", err)
	}
	if offset+length > l.reached {
		l.reached = offset + length
		defer in.stopClock()()
	}
	n, err := l.file.ReadAt(into, offset)
	if n < len(into) || n == 0 {
		l.reached = math.MaxInt64
	}
	stack[0] = uint64(n)
	return err
}

func (l *listing) hostRecord(in *instance, stack []uint64) error {
	offset, length, err := in.rangeAt(stack[0])
	if err != nil {
		return fmt.Errorf("the plugin listed an impossible record: %w", err)
	}
	defer in.stopClock()()
	return l.file.Add(offset, length)
}

// rangeAt reads an offset and a length, whose sum cannot overflow.
func (in *instance) rangeAt(address uint64) (offset, length int64, err error) {
	words, err := in.memory.view(address, 16)
	if err != nil {
		return 0, 0, err
	}
	start, n := binary.LittleEndian.Uint64(words), binary.LittleEndian.Uint64(words[8:])
	if max(start, n) > math.MaxInt64/2 {
		return 0, 0, fmt.Errorf("no file has %d bytes at offset %d", n, start)
	}
	return int64(start), int64(n), nil
}
