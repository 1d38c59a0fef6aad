package record

import "encoding/binary"

// A frame is a table that describes samples, followed by their payloads. docs/reference/frame.md is its
// specification.
const (
	// FrameVersion is the version of the encoding that this package writes.
	FrameVersion = 1
	// FrameAlign is the alignment that the start of a frame needs for its payloads to be aligned.
	FrameAlign = 64

	frameMagic       = "CDRF"
	headerSize       = 16
	sampleHeaderSize = 20
	valueHeaderSize  = 20
	smallPayload     = 256

	// hasMarks, in a value's kind, says that marksSize bytes follow its header.
	hasMarks  = 0x80
	marksSize = 2
)

var le = binary.LittleEndian

// Entry is a sample in a frame.
type Entry struct {
	Sample
	// Origin is, in a reply, the index of the request's sample that this one came from.
	Origin uint32
}

// FrameSize is the number of bytes that EncodeFrame writes.
func FrameSize(entries []Entry) int {
	size := TableSize(entries)
	eachPayload(entries, func(data []byte) { size = alignPayload(size, len(data)) + len(data) })
	return size
}

// EncodeFrame writes a whole frame to dst, which has at least FrameSize bytes, and returns its size.
func EncodeFrame(dst []byte, entries []Entry) int {
	end := TableSize(entries)
	AppendTable(dst[:0], entries, func(data []byte) uint64 {
		start := alignPayload(end, len(data))
		clear(dst[end:start])
		end = start + copy(dst[start:start+len(data)], data)
		return uint64(start)
	})
	return end
}

// Marshal returns the frame of samples in new memory.
func Marshal(samples ...Sample) []byte {
	entries := make([]Entry, len(samples))
	for i, s := range samples {
		entries[i] = Entry{Sample: s, Origin: uint32(i)}
	}
	frame := NewAligned(FrameSize(entries))
	EncodeFrame(frame, entries)
	return frame
}

// TableSize is the number of bytes that AppendTable appends.
func TableSize(entries []Entry) int {
	size := headerSize
	for i := range entries {
		size += sampleHeaderSize + len(entries[i].Key)
		for j := range entries[i].Fields {
			field := &entries[i].Fields[j]
			size += 4 + len(field.Name) + descriptorSize(&field.Value)
		}
	}
	return size
}

// AppendTable appends only the table, for payloads that already lie where the reader can see them.
// It calls place for each payload that is not empty, in order, to learn its offset.
func AppendTable(dst []byte, entries []Entry, place func(data []byte) uint64) []byte {
	start := len(dst)
	dst = append(dst, frameMagic...)
	dst = le.AppendUint32(dst, FrameVersion)
	dst = le.AppendUint32(dst, uint32(len(entries)))
	dst = le.AppendUint32(dst, 0)
	for i := range entries {
		e := &entries[i]
		dst = le.AppendUint64(dst, e.Seed)
		dst = le.AppendUint32(dst, e.Origin)
		dst = le.AppendUint32(dst, uint32(len(e.Fields)))
		dst = appendText(dst, e.Key)
		for j := range e.Fields {
			dst = appendText(dst, e.Fields[j].Name)
			dst = appendDescriptor(dst, &e.Fields[j].Value, place)
		}
	}
	le.PutUint32(dst[start+12:], uint32(len(dst)-start))
	return dst
}

func appendText(dst []byte, s string) []byte {
	return append(le.AppendUint32(dst, uint32(len(s))), s...)
}

func appendDescriptor(dst []byte, v *Value, place func([]byte) uint64) []byte {
	kind := byte(v.Kind)
	if v.Marks != 0 {
		kind |= hasMarks
	}
	dst = append(dst, kind, byte(v.DType), byte(v.Role), v.Shape.rank)
	var offset, length uint64
	if v.Kind == List || v.Kind == Struct {
		length = uint64(len(v.Items))
	} else if len(v.Data) > 0 {
		offset, length = place(v.Data), uint64(len(v.Data))
	}
	dst = le.AppendUint64(le.AppendUint64(dst, offset), length)
	if v.Marks != 0 {
		dst = le.AppendUint16(dst, v.Marks)
	}
	for _, d := range v.Shape.dims[:v.Shape.rank] {
		dst = le.AppendUint32(dst, uint32(d))
	}
	for i := range v.Items {
		dst = appendDescriptor(dst, &v.Items[i], place)
	}
	return dst
}

func descriptorSize(v *Value) int {
	size := valueHeaderSize + 4*v.Shape.Rank()
	if v.Marks != 0 {
		size += marksSize
	}
	for i := range v.Items {
		size += descriptorSize(&v.Items[i])
	}
	return size
}

// alignPayload aligns large payloads for vector loads, and small ones only for their elements, so
// that a frame of labels is not mostly padding.
func alignPayload(offset, size int) int {
	align := FrameAlign
	if size < smallPayload {
		align = 8
	}
	return (offset + align - 1) &^ (align - 1)
}

func eachPayload(entries []Entry, visit func([]byte)) {
	for i := range entries {
		for j := range entries[i].Fields {
			entries[i].Fields[j].Value.eachPayload(visit)
		}
	}
}

func (v *Value) eachPayload(visit func([]byte)) {
	if len(v.Data) > 0 {
		visit(v.Data)
	}
	for i := range v.Items {
		v.Items[i].eachPayload(visit)
	}
}
