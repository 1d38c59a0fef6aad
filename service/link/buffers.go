package link

import (
	"math/bits"
	"sync"
)

// buffers serves gRPC in place of its own pool, which clears each buffer before use and has no size above 1 MiB.
var buffers = new(bufferPool)

// NewBuffer returns pooled memory that holds any bytes. It is aligned to 64 bytes, as frames need, since Go
// aligns an allocation whose size is a power of two.
func NewBuffer(size int) *[]byte { return buffers.Get(size) }

// FreeBuffer gives back a buffer that is not sent.
func FreeBuffer(buffer *[]byte) { buffers.Put(buffer) }

// bufferPool keeps buffers by the power of two that is their capacity.
type bufferPool [bits.UintSize]sync.Pool

func (p *bufferPool) Get(size int) *[]byte {
	class := bits.Len(uint(max(size, 64) - 1))
	buffer, ok := p[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) {
	if size := cap(*buffer); size > 0 {
		p[bits.Len(uint(size))-1].Put(buffer)
	}
}
