package link

import (
	"math/bits"
	"sync"
)

// buffers serves gRPC in place of its own pool, which clears each buffer before use and has no size above 1 MiB.
var buffers = new(bufferPool)

// bufferPool keeps buffers by the power of two that is their capacity.
type bufferPool [bits.UintSize]sync.Pool

func (p *bufferPool) Get(size int) *[]byte {
	class := bits.Len(uint(max(size, 1) - 1))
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
