package cedar

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

// Operator is made by Map, Filter, FlatMap or Source.
//
// Their type P is a struct of parameters, whose exported fields are named in snake case. The tags
// `default`, `min`, `max`, `choices` and `doc` describe them, and one with no default is required,
// unless it is a pointer. If *P has a method `Setup() error`, it runs once per step and process.
type Operator struct {
	spec  op.Spec
	setUp func(params []byte) (*step, error)
}

// step is an operator with its parameters. Unless the operator is opaque, apply gets only the fields
// that it reads, under its own names for them.
type step struct {
	apply   func(s *Sample, rng *Rand, emit func(Sample)) error
	salt    uint64
	dataset *pluginrpc.Dataset
}

// Map makes an operator that changes each sample's Data in place, or replaces it.
func Map[T Data, P any](name string, f func(data *T, params *P, rng *Rand) error, options Options) Operator {
	return newOperator(name, op.Map, options, func(data *T, params *P, rng *Rand, emit func(*T)) error {
		err := f(data, params, rng)
		if err == nil {
			emit(data)
		}
		return err
	})
}

// Filter makes an operator that keeps the samples for which f is true. f must change nothing.
func Filter[T Data, P any](name string, f func(data *T, params *P, rng *Rand) (bool, error), options Options) Operator {
	return newOperator(name, op.Filter, options, func(data *T, params *P, rng *Rand, emit func(*T)) error {
		keep, err := f(data, params, rng)
		if keep && err == nil {
			emit(data)
		}
		return err
	})
}

// FlatMap makes an operator that replaces each sample with any number of others.
func FlatMap[T Data, P any](name string, f func(data *T, params *P, rng *Rand) ([]T, error), options Options) Operator {
	return newOperator(name, op.FlatMap, options, func(data *T, params *P, rng *Rand, emit func(*T)) error {
		children, err := f(data, params, rng)
		for i := range children {
			emit(&children[i])
		}
		return err
	})
}

func newOperator[T Data, P any](name string, kind op.Kind, o Options, f func(*T, *P, *Rand, func(*T)) error) Operator {
	spec := op.Spec{Name: name, Doc: o.Doc, Kind: kind, Params: describeParams[P](),
		Traits: op.Traits{Deterministic: o.Deterministic, Pointwise: o.Pointwise, MovesPixels: o.MovesPixels, Cost: o.Cost}}
	declarePorts[T](&spec, o)
	return Operator{spec, func(raw []byte) (*step, error) {
		params, err := parseParams[P](raw)
		return &step{apply: func(s *Sample, rng *Rand, emit func(Sample)) error {
			var data T
			if err := load(&data, withoutAbsent(s, spec.Reads)); err != nil {
				return err
			}
			var broken error
			err := f(&data, params, rng, func(result *T) {
				stored := store(result, s)
				if !spec.Opaque {
					broken = cmp.Or(broken, keepWritten(&stored, s, spec))
				}
				emit(stored)
			})
			return cmp.Or(err, broken)
		}}, err
	}}
}

// Dataset is an opened source. If it has a method `Classes() []string`, that names its labels.
type Dataset interface {
	Len() int
	Get(index int, rng *Rand) (Sample, error)
}

// Source makes a source, which each process opens once. Only a subprocess can offer one.
func Source[P any](name, doc string, open func(params *P) (Dataset, error)) Operator {
	spec := op.Spec{Name: name, Doc: doc, Kind: op.Reader, Params: describeParams[P](), Opaque: true}
	return Operator{spec, func(raw []byte) (*step, error) {
		params, err := parseParams[P](raw)
		if err != nil {
			return nil, err
		}
		data, err := open(params)
		if err != nil {
			return nil, err
		}
		info := &pluginrpc.Dataset{Len: int64(data.Len())}
		if named, ok := data.(interface{ Classes() []string }); ok {
			info.Classes = named.Classes()
		}
		return &step{dataset: info, apply: func(s *Sample, rng *Rand, emit func(Sample)) error {
			sample, err := data.Get(int(record.Elements[int64](*s.Get(pluginrpc.IndexField))[0]), rng)
			emit(sample)
			return err
		}}, nil
	}}
}

func (o Operator) newStep(params []byte, salt uint64) (s *step, err error) {
	defer catch(&err)
	if s, err = o.setUp(params); err == nil {
		s.salt = salt
	}
	return s, err
}

// run appends the step's results for one sample, or none if it fails.
func (s *step) run(results []Sample, sample *Sample) ([]Sample, error) {
	count := len(results)
	err := func() (err error) {
		defer catch(&err)
		rng := op.NewRand(sample.Seed, s.salt)
		if err := s.apply(sample, &rng, func(result Sample) { results = append(results, result) }); err != nil {
			return err
		}
		for _, result := range results[count:] {
			for _, f := range result.Fields {
				err = errors.Join(err, checkSize(f.Name, f.Value))
			}
		}
		return err
	}()
	if err != nil {
		return results[:count], err
	}
	return results, nil
}

// catch turns a panic into an error that says where it happened. It must be deferred.
func catch(err *error) {
	value := recover()
	if value == nil {
		return
	}
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/") ||
		strings.Contains(frame.Function, ".(*Image).")) {
		frame, more = frames.Next()
	}
	*err = fmt.Errorf("panicked at %s:%d: %v", frame.File, frame.Line, value)
}
