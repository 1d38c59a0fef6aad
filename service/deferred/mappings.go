package deferred

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// mappings are the worker's buffers, by number. They stay mapped, so that their pages fault only once.
type mappings map[int]mapping

type mapping struct {
	memory  []byte
	written int // the length of the part that has its pages
}

func (m mappings) add(number, fd int) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return fmt.Errorf("buffer %d: %w", number, err)
	}
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("buffer %d: %w", number, err)
	}
	m.remove(number)
	m[number] = mapping{memory: memory}
	return nil
}

// forWriting returns a buffer whose first bytes are about to be written.
func (m mappings) forWriting(number, size int) []byte {
	b := m[number]
	if size > b.written && size <= len(b.memory) {
		populate(b.memory[b.written&^(unix.Getpagesize()-1) : size])
		m[number] = mapping{b.memory, size}
	}
	return b.memory
}

func (m mappings) remove(number int) {
	if b, ok := m[number]; ok {
		_ = unix.Munmap(b.memory) // It fails only for what is not a mapping.
		delete(m, number)
	}
}

func (m mappings) close() {
	for number := range m {
		m.remove(number)
	}
}
