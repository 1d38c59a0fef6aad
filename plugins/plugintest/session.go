package plugintest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// maxTrialInputs bounds the work of the checks, which run each input many times.
const maxTrialInputs = 12

// session is one test of a plugin.
type session struct {
	*instance
	only   string // the one operator that was asked for, if any
	trials []*trial
	report Report
}

// trial is one use of an operator, with inputs that it took without an error and their first outcomes.
type trial struct {
	use
	*step
	inputs []record.Sample
	first  []outcome
}

// trialFor binds u once, so that cases with the same parameters meet the same state.
func (s *session) trialFor(u use) (*trial, error) {
	for _, t := range s.trials {
		if reflect.DeepEqual(t.use, u) {
			return t, nil
		}
	}
	bound, err := s.bind(u)
	if err != nil {
		return nil, err
	}
	t := &trial{use: u, step: bound}
	s.trials = append(s.trials, t)
	return t, nil
}

// try runs an input for the first time, and keeps it for the checks.
func (t *trial) try(ctx context.Context, input record.Sample, limit int) outcome {
	got := t.one(ctx, input)
	if got.err == nil && len(t.inputs) < limit {
		t.inputs, t.first = append(t.inputs, input), append(t.first, got)
	}
	return got
}

func (s *step) cannotRead(input record.Sample) bool {
	mayNest := s.Opaque || slices.ContainsFunc(s.spec.Reads, func(port op.Port) bool { return port.MayNest() })
	return !s.spec.Structs && mayNest && slices.ContainsFunc(input.Fields, func(f record.Field) bool {
		return f.Value.HoldsStruct() && (s.Opaque || slices.Contains(s.Reads, f.Name))
	})
}

// runCase returns an error only if the case fits no operator of the plugin.
func (s *session) runCase(ctx context.Context, c *testCase) error {
	o, err := s.operator(c.operator)
	if err != nil {
		return err
	}
	var got outcome
	switch isSource := o.Spec.Kind == op.Reader; {
	case isSource != (c.path != ""):
		return fmt.Errorf("%s is a %s: a source's case has `path`, and any other has `input`", o.Spec.Name, o.Spec.Kind)
	case isSource:
		got = s.runSourceCase(ctx, o.Spec.Name, c)
	default:
		got = s.runInput(ctx, o.Spec, c)
	}
	if err = c.judge(o.Spec.Kind, got); err != nil {
		err = fmt.Errorf("%s: %w", c.where, err)
	}
	s.report.add(o.Spec.Name, c.name, err)
	return nil
}

func (s *session) runInput(ctx context.Context, spec op.Spec, c *testCase) outcome {
	input := withDeclaredRoles(c.input, spec, op.Config{Field: c.field, Fields: c.fields})
	t, err := s.trialFor(use{spec.Name, c.params, c.field, c.fields, schemaOf(input)})
	switch {
	case err != nil:
		return outcome{err: err}
	case t.Place != op.Builtin && t.cannotRead(input):
		return outcome{err: errors.New("the input has a struct, which the plugin's SDK cannot read: run `cedar-engine plugin upgrade`")}
	}
	return t.try(ctx, input, maxTrialInputs)
}

// withDeclaredRoles spares a case from saying that the operator's image is an image.
func withDeclaredRoles(input record.Sample, spec op.Spec, cfg op.Config) record.Sample {
	for _, port := range spec.Reads {
		if v := input.Get(cfg.NameOf(spec, port)); v != nil && v.Kind == record.Tensor && v.Role == record.NoRole {
			v.Role = port.Role
		}
	}
	return input
}

// checkTrials gives each operator one result per check, however many trials it has.
func (s *session) checkTrials(ctx context.Context, fresh *instance) {
	for _, o := range s.operators {
		name := o.Spec.Name
		if s.only != "" && name != s.only {
			continue
		}
		trials := slices.DeleteFunc(slices.Clone(s.trials), func(t *trial) bool { return t.operator != name || len(t.inputs) == 0 })
		if len(trials) == 0 {
			s.report.Notes = append(s.report.Notes, name+" was not checked, as no input ran through it.")
			continue
		}
		for _, t := range trials {
			t.addProbes(ctx)
		}
		for _, c := range checksFor(trials[0].Step, fresh) {
			err := c.onAll(ctx, trials)
			if errors.Is(err, errNoImage) {
				s.report.Notes = append(s.report.Notes, fmt.Sprintf("%s: %q was not checked, as no input is an image.", name, c.name))
				continue
			}
			s.report.add(name, c.name, err)
			if err != nil && c.basic {
				break
			}
		}
		if cost, ok := trials[0].measure(ctx); ok {
			s.report.Costs = append(s.report.Costs, cost)
		}
	}
}
