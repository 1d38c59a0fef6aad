package ipc

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// mostMappings leaves most of those that the system allows a process to others.
const mostMappings = 1 << 14

var mappings atomic.Int64

// Mapping is a local file as memory. It lasts as long as anything points to it, since a segment may outlive its source.
type Mapping struct{ data []byte }

// MapFile returns nil for a file that cannot be mapped.
func MapFile(file storage.File) *Mapping {
	local, ok := file.(interface{ Map() ([]byte, error) })
	if !ok || mappings.Load() >= mostMappings {
		return nil
	}
	data, err := local.Map()
	if err != nil {
		return nil
	}
	mappings.Add(1)
	m := &Mapping{data}
	runtime.AddCleanup(m, func(data []byte) {
		_ = unix.Munmap(data) // It fails only for what is not a mapping.
		mappings.Add(-1)
	}, data)
	return m
}

// advise covers the neighbouring pages too, which the system maps along with one that is touched.
func (m *Mapping) advise(s Span, advice int) {
	const around = 64 << 10
	_ = unix.Madvise(m.data[s.Start&^(around-1):min((s.End+around-1)&^(around-1), int64(len(m.data)))], advice) // It is only advice.
	runtime.KeepAlive(m)
}

// View is a part of a Mapping that a column uses in place. The zero value is none.
type View struct {
	mapping *Mapping
	span    Span
}

// InUse reports whether there is a view.
func (v View) InUse() bool { return v.mapping != nil }

// Fetch has the system read the pages, so that no worker waits for the disk.
func (v View) Fetch() {
	if v.InUse() {
		v.mapping.advise(v.span, populate)
	}
}

// Release hands the pages back to the system's file cache, so that they stop counting as this process's memory.
func (v View) Release() {
	if v.InUse() {
		v.mapping.advise(v.span, unix.MADV_DONTNEED)
	}
}
