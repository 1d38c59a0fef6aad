package protocol

import (
	"bytes"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/arena"
)

// The largest fields that go through the stream rather than shared memory.
const (
	maxInline = 16 << 10
	maxJoined = 128 << 10
)

// BatchEncoder writes the body of a batch message:
//
//	epoch i64, index i64, count of shared fields u32, offset of the inline frame u32
//	each shared field: its buffer's arena.Place as four u64, a length u32, and a frame's table of
//	  that length, whose payload offsets count from the start of the buffer
//	the inline frame, a whole frame of two samples. The second has lists of strings, each joined by
//	  NULs into one string, since Python splits that far faster than it reads a list. The first has
//	  all other fields, and as its origin the number of real samples.
//
// Each shared field is a loan of its own, so a client that keeps the labels does not keep the images.
// A list whose large items lie apart comes in parts, as shared fields of one name for the client to join.
// If the inline frame has that name too, the parts are void.
type BatchEncoder struct {
	Memory   *arena.Arena // nil sends every field inline
	body     []byte
	payloads [][]byte
	Loans    []int64 // the offsets of the buffers that Encode has lent
}

// Encode lends the client the batch's buffers. The result is good until the next call.
func (e *BatchEncoder) Encode(fields []record.Field, epoch, index int64, size int) []byte {
	e.body = le.AppendUint64(le.AppendUint64(e.body[:0], uint64(epoch)), uint64(index))
	e.body = append(e.body, make([]byte, 8)...)
	e.Loans = e.Loans[:0]
	frame := make([]record.Entry, 2)
	frame[0].Origin = uint32(size)
	for _, field := range fields {
		if text, ok := joined(field.Value); ok {
			frame[1].Set(field.Name, text)
		} else if !e.share(field) {
			frame[0].Set(field.Name, field.Value)
		}
	}
	e.body = append(e.body, make([]byte, -len(e.body)&15)...) // aligns the inline arrays
	start := len(e.body)
	le.PutUint32(e.body[16:], uint32(len(e.Loans)))
	le.PutUint32(e.body[20:], uint32(start))
	e.body = slices.Grow(e.body, record.FrameSize(frame))
	e.body = e.body[:start+record.EncodeFrame(e.body[start:cap(e.body)], frame)]
	return e.body
}

func joined(list record.Value) (record.Value, bool) {
	if list.Kind != record.List || len(list.Items) == 0 || list.Items[0].Kind != record.String || list.Size() > maxJoined {
		return record.Value{}, false
	}
	text := make([]byte, 0, list.Size()+len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		if item.Kind != record.String || bytes.IndexByte(item.Data, 0) >= 0 {
			return record.Value{}, false
		}
		text = append(append(text, item.Data...), 0)
	}
	return record.Value{Kind: record.String, Data: text[:len(text)-1]}, true
}

// share appends one field as a shared one, unless it is better sent inline or memory has run out.
func (e *BatchEncoder) share(field record.Field) bool {
	if e.Memory == nil || e.Memory.Overdrawn() {
		return false
	}
	if e.lend(field) {
		return true
	}
	if field.Value.Size() <= maxInline {
		return false
	}
	items := field.Value.Items
	if field.Value.Kind != record.List {
		return e.lendCopy(field)
	}
	large := func(item record.Value) bool { return len(item.Data) > maxJoined }
	for len(items) > 0 {
		n := slices.IndexFunc(items, large)
		if n < 0 {
			n = len(items)
		}
		field.Value.Items, items = items[:max(n, 1)], items[max(n, 1):]
		if !e.lend(field) && !e.lendCopy(field) {
			return false
		}
	}
	return true
}

// lendCopy is for what does not lie in one buffer, such as a list of small items.
func (e *BatchEncoder) lendCopy(field record.Field) bool {
	frame := entries(field)
	copied, err := e.Memory.Alloc(record.FrameSize(frame))
	if err != nil {
		return false
	}
	defer e.Memory.Free(copied)
	record.EncodeFrame(copied, frame)
	place, _, _ := e.Memory.Lend(copied)
	size := record.TableSize(frame)
	e.appendPlace(place, size)
	e.body = append(e.body, copied[:size]...)
	return true
}

func (e *BatchEncoder) lend(field record.Field) bool {
	e.payloads = appendPayloads(e.payloads[:0], &field.Value)
	defer clear(e.payloads)
	place, within, ok := e.Memory.Lend(e.payloads...)
	if ok {
		frame := entries(field)
		e.appendPlace(place, record.TableSize(frame))
		e.body = record.AppendTable(e.body, frame, within)
	}
	return ok
}

func (e *BatchEncoder) appendPlace(p arena.Place, tableSize int) {
	e.Loans = append(e.Loans, p.Offset)
	for _, n := range [...]int64{p.SegmentOffset, p.SegmentSize, p.Offset, p.Size} {
		e.body = le.AppendUint64(e.body, uint64(n))
	}
	e.body = le.AppendUint32(e.body, uint32(tableSize))
}

func appendPayloads(payloads [][]byte, v *record.Value) [][]byte {
	if len(v.Data) > 0 {
		payloads = append(payloads, v.Data)
	}
	for i := range v.Items {
		payloads = appendPayloads(payloads, &v.Items[i])
	}
	return payloads
}

func entries(field record.Field) []record.Entry {
	return []record.Entry{{Sample: record.Sample{Fields: []record.Field{field}}}}
}
