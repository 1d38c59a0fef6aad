package mix

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
)

// mixture lays its parts end to end. The engine's order does the drawing.
type mixture struct {
	parts     []op.Dataset
	starts    []int64
	labellers []classes.Labeller // by part
	info      op.DatasetInfo
	// version is what a sample's Version has beyond its part's.
	version string
}

func (m *mixture) describe(weights []float64, passLen int64, names []string) {
	first, digest := m.parts[0].Info(), sha256.New()
	info := op.DatasetInfo{PassLen: passLen, Schema: m.labellers[0].Schema(first.Schema), Classes: names, Metadata: slices.Clone(first.Metadata)}
	for i, part := range m.parts {
		p := part.Info()
		var weight float64
		if weights != nil {
			weight = weights[i]
		} else if p.Shards == 0 {
			weight = float64(p.Len)
		}
		m.starts, info.Parts = append(m.starts, info.Len), append(info.Parts, op.Part{Len: p.Len, Weight: weight, Shards: p.Shards})
		info.Len, info.Shards = info.Len+p.Len, info.Shards+p.Shards
		info.Schema = common(info.Schema, m.labellers[i].Schema(p.Schema))
		info.Computes, info.Random = info.Computes || p.Computes, info.Random || p.Random
		info.Columnar = p.Columnar && (i == 0 || info.Columnar)
		info.Metadata = slices.DeleteFunc(info.Metadata, func(field string) bool { return !slices.Contains(p.Metadata, field) })
		info.LabelField = cmp.Or(info.LabelField, p.LabelField)
		digest.Write(fmt.Appendf(nil, "%q", p.Fingerprint))
	}
	own := m.order(func(part op.Dataset) op.Alternative { return orders(part)[0] })
	info.Fingerprint, info.Segments, info.Alternatives = own.Fingerprint, own.Segments, m.alternatives(own)
	// The labels do not change the order, so a checkpoint fits whatever they are. A cached sample does not.
	digest.Write(fmt.Appendf(nil, "%q", names))
	m.info, m.version = info, hex.EncodeToString(digest.Sum(nil))
}

// common is what is known of a sample that fits either schema.
func common(a, b record.Schema) record.Schema {
	both := record.Schema{Open: a.Open || b.Open || !slices.Equal(a.Names(), b.Names())}
	for field, t := range a.Fields {
		if other, ok := b.Fields[field]; ok {
			both = both.With(field, t.Or(other))
		}
	}
	// Objects that differ between the parts lose their members' types, which JSON's whole numbers still need.
	both.Former, both.Mirrors = a.Members(), slices.Concat(a.Mirrors, b.Mirrors)
	for path, m := range b.Members() {
		if other, known := both.Former[path]; known {
			m.Exact = m.Exact && other.Exact && m.DType == other.DType
			if other.DType == record.Float64 {
				m.DType = other.DType
			}
		}
		both.Former[path] = m
	}
	return both
}

func (m *mixture) Info() op.DatasetInfo { return m.info }

func (m *mixture) partOf(index int64) int {
	return sort.Search(len(m.starts), func(i int) bool { return m.starts[i] > index }) - 1
}

func keyIn(part int, key string) string { return strconv.Itoa(part) + "/" + key }

func (m *mixture) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	places := make([][]*op.Item, len(m.parts))
	for it := range c.Live() {
		i := m.partOf(it.Index)
		places[i] = append(places[i], it)
	}
	for i, items := range places {
		if len(items) == 0 {
			continue
		}
		own := op.Chunk{Memory: c.Memory, LeaveUnread: c.LeaveUnread, Items: make([]op.Item, len(items))}
		for j, it := range items {
			own.Items[j] = *it
			own.Items[j].Index -= m.starts[i]
		}
		if err := m.parts[i].Read(ctx, &own, want); err != nil {
			return err
		}
		m.labellers[i].Apply(&own)
		for j, it := range items {
			*it = own.Items[j]
			it.Index, it.Key = it.Index+m.starts[i], keyIn(i, it.Key)
		}
	}
	return nil
}

func (m *mixture) Version(ctx context.Context, index int64) (string, error) {
	i := m.partOf(index)
	part, ok := m.parts[i].(op.Versioned)
	if !ok {
		return "", errors.ErrUnsupported
	}
	version, err := part.Version(ctx, index-m.starts[i])
	return fmt.Sprint(i, " ", m.version, " ", version), err
}

func (m *mixture) Close() (err error) {
	for _, part := range m.parts {
		err = errors.Join(err, part.Close())
	}
	return err
}
