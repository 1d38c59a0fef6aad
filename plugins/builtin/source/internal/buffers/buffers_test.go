package buffers

import "testing"

func TestABufferIsLargeEnoughAndLittleMore(t *testing.T) {
	for size := smallest; size < 1<<20; size += 1 + size/50 {
		Put(make([]byte, size-1))
		if b := Get(size); len(b) != 0 || cap(b) < size || cap(b) > size*8/5 {
			t.Fatalf("asked for %d bytes, and got %d", size, cap(b))
		}
	}
}
