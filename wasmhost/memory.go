package wasmhost

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// memory is an instance's linear memory. It reserves its whole limit of addresses at the start, so
// growing copies nothing and views of it never go stale. Only pages that are touched cost memory.
type memory struct {
	reserved []byte
	bytes    []byte // the part that the guest has
	budget   op.Budget
	charged  int // the most that the guest has had, as those pages stay in use
	// shrinkTo, if set, is the size that the next request gets, whatever it asks for.
	shrinkTo int
	// refuse is called when the guest asks for more than the limit.
	refuse func()
	// refuelled is asked first, and says that the request is the meter's and not the guest's.
	refuelled func() bool
}

func (m *memory) reserve(limit int64) (err error) {
	m.reserved, err = unix.Mmap(-1, 0, int(limit), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return op.Transient(fmt.Errorf("reserving %s of addresses for a Wasm instance (limits.memory): %w", size(limit), err))
	}
	return nil
}

// Reallocate implements wazero's LinearMemory.
func (m *memory) Reallocate(size uint64) []byte {
	if m.shrinkTo > 0 {
		size, m.shrinkTo = uint64(m.shrinkTo), 0
	} else if m.refuelled() {
		return nil
	}
	if size > uint64(len(m.reserved)) {
		m.refuse()
		return nil
	}
	m.bytes = m.reserved[:size:size]
	if len(m.bytes) > m.charged {
		m.charge(len(m.bytes))
	}
	return m.bytes
}

// Free implements wazero's LinearMemory. It does nothing, since a guest's proc_exit calls it while
// the host may still hold views.
func (m *memory) Free() {}

func (m *memory) unmap() {
	if m.reserved != nil {
		m.charge(0)
		_ = unix.Munmap(m.reserved) // It fails only for a range that is not a mapping.
		m.reserved, m.bytes = nil, nil
	}
}

func (m *memory) charge(total int) {
	if m.budget != nil {
		m.budget.Charge(int64(total - m.charged))
	}
	m.charged = total
}

// from returns the memory from an i32 address on, which is empty for one out of range.
func (m *memory) from(address uint64) []byte {
	return m.bytes[min(uint64(uint32(address)), uint64(len(m.bytes))):]
}

// view returns the bytes at an i32 address and length.
func (m *memory) view(address, length uint64) ([]byte, error) {
	rest, n := m.from(address), uint64(uint32(length))
	if n > uint64(len(rest)) {
		return nil, fmt.Errorf("its %d bytes at address %d are out of range", n, uint32(address))
	}
	return rest[:n:n], nil
}

// addressOf returns where data lies in the guest, or a number past the memory's end if it does not.
func (m *memory) addressOf(data []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data))) - uintptr(unsafe.Pointer(unsafe.SliceData(m.reserved))))
}

func (m *memory) holds(data []byte) bool { return m.addressOf(data) < uint64(len(m.bytes)) }
