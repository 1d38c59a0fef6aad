// Package audio has the built-in operators that decode sound and turn it into features.
package audio

import (
	"fmt"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	audioField = "audio"
	maxRate    = 1 << 20
	// maxValues bounds every result, so that no header or parameter can ask for more than 4 GiB.
	maxValues = 1 << 30
	anyDim    = record.AnyDim
)

// Provider returns the family's operators.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{
		decode(), toMono(), padOrTrim(), resample(),
		spectrogram(), melScale(), logMel(), timeStretch(), timeMask(), frequencyMask(),
	}}
}

func newStep(spec op.Spec, cfg op.Config) (*op.Step, error) {
	if cfg.Batched {
		return nil, fmt.Errorf("%s works on single clips; put it before batch", spec.Name)
	}
	return op.NewStep(spec, cfg)
}

func count(name string, byDefault any, least, most float64, doc string) op.Param {
	return op.Param{Name: name, Type: op.Int, Default: byDefault, Min: &least, Max: &most, Doc: doc}
}

func choice(name, doc string, choices ...string) op.Param {
	return op.Param{Name: name, Type: op.String, Default: choices[0], Choices: choices, Doc: doc}
}

// plans keeps the filters for the last few sizes or rates that a step has met. They are made on
// first use, because a step is bound many times and run once.
type plans[K comparable, T any] struct {
	build func(key K) (T, error)
	mutex sync.Mutex
	known map[K]func() (T, error)
}

func (p *plans[K, T]) get(key K) (T, error) {
	const most = 16
	p.mutex.Lock()
	plan := p.known[key]
	if plan == nil {
		if p.known == nil || len(p.known) == most {
			p.known = map[K]func() (T, error){}
		}
		plan = sync.OnceValues(func() (T, error) { return p.build(key) })
		p.known[key] = plan
	}
	p.mutex.Unlock()
	return plan()
}
