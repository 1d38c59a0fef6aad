package tfrecord

import (
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// survey is what all records say of the features.
type survey struct {
	Examples int64             `json:"examples"`
	Features map[string]*tally `json:"features"`
}

type tally struct {
	// Records counts those in which the feature is of each listKind.
	Records [4]int64 `json:"records"`
	// Least and Most bound its number of values.
	Least int `json:"least"`
	Most  int `json:"most"`
}

func (s *survey) add(name []byte, t tally) error {
	sum := s.Features[string(name)]
	if sum == nil {
		if len(s.Features) == column.MaxFields {
			return fmt.Errorf("it has more than the limit of %d features", column.MaxFields)
		}
		sum = &tally{Least: t.Least}
		s.Features[string(name)] = sum
	}
	for kind, n := range t.Records {
		sum.Records[kind] += n
	}
	sum.Least, sum.Most = min(sum.Least, t.Least), max(sum.Most, t.Most)
	return nil
}

func (s *survey) merge(_ int, other survey) error {
	s.Examples += other.Examples
	for name, t := range other.Features {
		if err := s.add([]byte(name), *t); err != nil {
			return err
		}
	}
	return nil
}

func scan(s *shards.Scan) (any, error) {
	seen := &survey{Features: map[string]*tally{}}
	var features []feature
	return seen, eachEntry(s, func(entry []byte) (err error) {
		if features, err = parseEntry(features[:0], entry); err != nil {
			return nil // The record fails when it is read.
		}
		seen.Examples++
		for _, f := range features {
			t := tally{Least: f.count, Most: f.count}
			t.Records[f.kind] = 1
			if err := seen.add(f.name, t); err != nil {
				return err
			}
		}
		return nil
	})
}

// field is a feature as most records have it.
type field struct {
	name   string
	kind   listKind
	scalar bool
}

func (s *survey) field(name string) (field, record.Type) {
	t := s.Features[name]
	f := field{name: find.FieldName(name), kind: bytesList, scalar: t.Least == 1 && t.Most == 1}
	for _, kind := range []listKind{floatList, int64List} {
		if t.Records[kind] > t.Records[f.kind] {
			f.kind = kind
		}
	}
	declared := record.TensorType(f.dtype(), record.NoRole, record.AnyDim)
	switch {
	case t.Records[f.kind] == 0:
		return f, record.Type{}
	case f.kind == bytesList && f.scalar:
		declared = record.Type{Kind: record.Bytes}
	case f.kind == bytesList:
		declared = record.Type{Kind: record.List}
	case f.scalar:
		declared = record.TensorType(f.dtype(), record.NoRole)
	case t.Least == t.Most:
		declared = record.TensorType(f.dtype(), record.NoRole, t.Most)
	}
	if t.Records[f.kind] != s.Examples {
		return f, declared.OrNull()
	}
	return f, declared
}

func (f field) dtype() record.DType {
	if f.kind == floatList {
		return record.Float32
	}
	return record.Int64
}
