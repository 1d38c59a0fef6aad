//go:build unix

package pluginrpc

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

const smallestMemory = 1 << 20

// Memory is one side's mapping of the shared file. The sides take turns, and the one whose turn it
// is may grow the file. Only pages that were written to take up memory.
type Memory struct {
	File *os.File
	// mappings holds every mapping so far, the largest last, so that growing invalidates no slice.
	mappings [][]byte
}

// Reserve returns the first size bytes, and grows the file if it is shorter.
func (m *Memory) Reserve(size int) ([]byte, error) { return m.prefix(size, true) }

// View returns the first size bytes, which the other side has reserved.
func (m *Memory) View(size int) ([]byte, error) { return m.prefix(size, false) }

func (m *Memory) prefix(size int, grow bool) ([]byte, error) {
	if n := len(m.mappings); n > 0 && size <= len(m.mappings[n-1]) {
		return m.mappings[n-1][:size], nil
	}
	info, err := m.File.Stat()
	if err != nil {
		return nil, err
	}
	length := int(info.Size())
	if size > length {
		if !grow {
			return nil, fmt.Errorf("the shared memory has %d bytes, not %d", length, size)
		}
		length = max(2*size, smallestMemory)
		if err := m.File.Truncate(int64(length)); err != nil {
			return nil, fmt.Errorf("growing shared memory: %w", err)
		}
	}
	data, err := syscall.Mmap(int(m.File.Fd()), 0, length, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", length, err)
	}
	m.mappings = append(m.mappings, data)
	return data[:size], nil
}

// Close invalidates every slice that m has returned.
func (m *Memory) Close() error {
	err := m.File.Close()
	for _, data := range m.mappings {
		err = errors.Join(err, syscall.Munmap(data))
	}
	m.mappings = nil
	return err
}
