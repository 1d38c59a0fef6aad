package mp3

import "unsafe"

// longestBack is how far before a frame its main data may start.
const longestBack = 511

// index lists a file's frames. Nothing in a frame tells its time, so only a list can find a sample exactly.
type index struct {
	header header
	// head is the samples that are trimmed at the start, and length those that are left.
	head, length int
	frames       []place
}

// place is a frame's offset, and in the lowest bits its size.
type place int64

const sizeBits = 12

func (p place) offset() int64 { return int64(p >> sizeBits) }
func (p place) size() int     { return int(p & (1<<sizeBits - 1)) }
func (p place) end() int64    { return p.offset() + int64(p.size()) }

// buildIndex gives the numbers that indexFrom takes.
func buildIndex(data []byte) ([]int64, error) {
	all, err := split(make([][]byte, 0, len(data)/256), data)
	if err != nil {
		return nil, err
	}
	frames, head, tail, err := gapless(all)
	if err != nil {
		return nil, err
	}
	h := headerAt(all[0], 0)
	numbers := append(make([]int64, 0, 3+len(frames)), int64(h), int64(head), int64(max(len(frames)*h.samples()-head-tail, 0)))
	for _, frame := range frames {
		numbers = append(numbers, int64(cap(data)-cap(frame))<<sizeBits|int64(len(frame)))
	}
	return numbers, nil
}

func indexFrom(numbers []int64) index {
	places := unsafe.Slice((*place)(&numbers[0]), len(numbers))
	return index{header(numbers[0]), int(numbers[1]), int(numbers[2]), places[3:]}
}

// framesFor returns the frames from which the samples in [from, to) come out as they do from the whole file.
func (x index) framesFor(from, to int) (first, end int) {
	// The filters remember two granules, and the frames of those need the main data before them.
	const remembered, longestHeader = 2 * granuleSize, 38
	size := x.header.samples()
	first = max(x.head+from-remembered, 0) / size
	for data := 0; first > 0 && data < longestBack; {
		first--
		data += max(x.frames[first].size()-longestHeader, 1)
	}
	return first, (x.head + to + size - 1) / size
}
