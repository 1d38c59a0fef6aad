package collate

import (
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// keyRowBits is the part of a packed key that is its row. The rest is the number of its prefix.
const keyRowBits = 40

// Keys names rows of segments without a string for each. Row r of part p has the key Prefixes[p]:Firsts[p]+r.
type Keys struct {
	Prefixes []string
	Firsts   []int64
	Picks
}

func (k Keys) append(text []byte, i int) []byte {
	part := k.Part[i]
	return strconv.AppendInt(append(append(text, k.Prefixes[part]...), ':'), k.Firsts[part]+int64(k.Row[i]), 10)
}

// At is the key of one row.
func (k Keys) At(i int) string { return string(k.append(nil, i)) }

// List is the keys as strings.
func (k Keys) List() record.Value {
	items := make([]record.Value, len(k.Row))
	text := make([]byte, 0, len(items)*(len(k.Prefixes[0])+10))
	for i := range items {
		start := len(text)
		text = k.append(text, i)
		items[i] = record.Value{Kind: record.String, Data: text[start:]}
	}
	return record.NewList(items)
}

// Packed is a list of two values: the prefixes, and an int64 for each key.
func (k Keys) Packed() record.Value {
	prefixes := make([]record.Value, len(k.Prefixes))
	for i, prefix := range k.Prefixes {
		prefixes[i] = record.NewString(prefix)
	}
	codes := make([]int64, len(k.Row))
	for i, part := range k.Part {
		codes[i] = int64(part)<<keyRowBits | (k.Firsts[part] + int64(k.Row[i]))
	}
	return record.NewList([]record.Value{record.NewList(prefixes), record.NewTensor(codes, len(codes))})
}
