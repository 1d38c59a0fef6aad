package pages

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The bits of an entry in /proc/self/pagemap.
const (
	present = 1 << 63
	swapped = 1 << 62
	ofFile  = 1 << 61
)

// mapped has the content in a file, of which live is a private mapping. So the kernel copies a page
// when it is first written, and those copies are all that can differ.
type mapped struct {
	live, saved []byte
	// pagemap says which pages are copies. It is nil where it cannot be read, as in a sandbox.
	pagemap *os.File
	entries []uint64
}

// Take saves live, which must be whole pages that the caller has mapped. After an error its content may be lost.
func Take(live []byte) (Snapshot, error) {
	saved, file, err := share(live)
	if err != nil {
		return copyOf(live), nil
	}
	defer file.Close()
	m := &mapped{live: live, saved: saved, entries: make([]uint64, len(live)/os.Getpagesize())}
	const flags = unix.MAP_PRIVATE | unix.MAP_FIXED | unix.MAP_NORESERVE
	if _, err := unix.MmapPtr(int(file.Fd()), 0, unsafe.Pointer(&live[0]), uintptr(len(live)), unix.PROT_READ|unix.PROT_WRITE, flags); err != nil {
		m.Close()
		return nil, err
	}
	// An emulated kernel may offer the file and report nothing in it.
	live[0] = saved[0]
	if m.pagemap, err = os.Open("/proc/self/pagemap"); err != nil || m.readEntries() != nil || !isCopy(m.entries[0]) {
		m.closePagemap()
	}
	return m, nil
}

// share copies content to a file in memory, and maps that for reading.
func share(content []byte) (saved []byte, file *os.File, err error) {
	const name = "wasm-snapshot"
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	file = os.NewFile(uintptr(fd), name)
	if _, err = file.Write(content); err == nil {
		saved, err = unix.Mmap(fd, 0, len(content), unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return saved, file, nil
}

func isCopy(entry uint64) bool { return entry&(present|swapped) != 0 && entry&ofFile == 0 }

func (m *mapped) readEntries() error {
	const entrySize = 8
	first := int64(uintptr(unsafe.Pointer(&m.live[0]))) / int64(os.Getpagesize())
	_, err := m.pagemap.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&m.entries[0])), len(m.entries)*entrySize), first*entrySize)
	return err
}

// Restore overwrites the copies. Dropping them is the slower way, as each page then faults again when it is used.
func (m *mapped) Restore() error {
	if m.pagemap == nil || m.readEntries() != nil {
		return unix.Madvise(m.live, unix.MADV_DONTNEED)
	}
	size := os.Getpagesize()
	for i, entry := range m.entries {
		if isCopy(entry) {
			copy(m.live[i*size:], m.saved[i*size:][:size])
		}
	}
	return nil
}

func (m *mapped) closePagemap() {
	if m.pagemap != nil {
		m.pagemap.Close()
		m.pagemap = nil
	}
}

func (m *mapped) Close() {
	m.closePagemap()
	_ = unix.Munmap(m.saved) // It fails only for a range that is not a mapping.
}
