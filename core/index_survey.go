package core

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/core/internal/choose"
	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/internal/shuffle"
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/members"
)

// slowScan is how long the start may wait for a scan before the user is told why.
const slowScan = 5 * time.Second

// survey is what one look at every sample has found.
type survey struct {
	// passed has the samples that the filters keep. It is nil if no sample was looked at.
	passed *shuffle.Subset
	// columns has the values for each step that chooses by a field.
	columns map[*plan.Node]column
	schema  record.Schema // the source's
}

type column interface {
	Set(index int64, v record.Value) error
}

// survey runs the filters on all samples, and collects the fields that steps choose by.
func (l *Loader) survey(ctx context.Context, filters []*plan.Node) (found survey, err error) {
	p := l.essential.Plan
	steps, samples := choosers(p), p.Source.Info.Len
	if len(steps)+len(filters) == 0 {
		return found, nil
	}
	found = survey{&shuffle.Subset{}, map[*plan.Node]column{}, p.Source.Info.Schema}
	var fields []string
	var allowed, leftOut int64
	for _, n := range steps {
		const bytesForEachSample = 16
		if err := errors.Join(l.written.CheckChoice(n), needs(l.setup.budget.Possible(bytesForEachSample*float64(samples)))); err != nil {
			return found, n.Written.Wrap(err)
		}
		if fields = append(fields, n.ChoosesBy()); n.Is(plan.Weighted) {
			found.columns[n] = make(choose.Weights, samples)
		} else {
			found.columns[n] = choose.NewClasses(samples)
		}
		allowed = int64(math.Ceil(l.setup.doc.MaxSkipFraction * float64(samples)))
	}
	for _, n := range filters {
		fields = append(fields, n.Step.Reads...)
	}
	slices.Sort(fields)

	var first *SampleError
	apply := exec.Compile(p, filters)
	err = l.scan(ctx, slices.Compact(fields), func(c *op.Chunk) (bool, error) {
		apply(ctx, c)
		for i := range c.Items {
			it := &c.Items[i]
			if it.Err == nil {
				if err := found.add(c, it, steps); err != nil {
					return false, err
				}
				continue
			}
			failure := &SampleError{Step: it.FailedStep, Key: it.Key, Err: it.Err}
			if leftOut++; leftOut > allowed || op.IsTransient(it.Err) || op.IsFatal(it.Err) {
				return false, failure
			} else if first == nil {
				first = failure
			}
		}
		return true, nil
	})
	if err == nil && first != nil {
		l.setup.options.Log.Warn(fmt.Sprintf("%s leaves out %d samples that fail, as on_error allows", steps[0].ID, leftOut), "first", first)
	}
	return found, err
}

func needs(memory error) error {
	if memory == nil {
		return nil
	}
	return fmt.Errorf("it needs %w", memory)
}

// add also notes the values of a sample that a filter has dropped, where they are usable.
func (s survey) add(c *op.Chunk, it *op.Item, steps []*plan.Node) error {
	for _, n := range steps {
		if it.Get(n.ChoosesBy()) == nil {
			member, known := s.schema.Member(n.ChoosesBy())
			members.Add(&it.Sample, n.ChoosesBy(), member, known, c.Alloc)
		}
		value, err := it.Need(n.ChoosesBy())
		if err == nil {
			err = s.columns[n].Set(it.Index, *value)
		}
		if err != nil && !it.Dropped {
			return n.Written.Wrap(fmt.Errorf("field %q of sample %s: %w", n.ChoosesBy(), it.Key, err))
		}
	}
	if !it.Dropped {
		s.passed.Add(it.Index)
	}
	return nil
}

// scan reads the keys and some fields of all samples, in chunks, for as long as visit asks for more.
func (l *Loader) scan(ctx context.Context, fields []string, visit func(*op.Chunk) (more bool, err error)) (err error) {
	info := l.written.Source.Info
	wanted := plan.Source{Fields: append([]string{}, fields...), Info: info}
	s := feed.IndexScan{Dataset: l.dataset, Want: wanted.Wants, Chunk: 1024}
	if !slices.ContainsFunc(fields, func(field string) bool { return !slices.Contains(info.Metadata, field) }) {
		return s.Run(ctx, visit)
	}
	if lister, ok := l.dataset.(op.FieldLister); ok {
		listed, err := lister.ListFields(ctx, fields)
		if err != nil {
			return err
		} else if listed != nil {
			s.Dataset = listed
			return s.Run(ctx, visit)
		}
	}
	if s.Segments, err = l.setup.openSegments(l.dataset, info.Segments, wanted, l.meters.Retried); err != nil {
		return err
	}
	defer exec.Returns(s.Segments.Close)
	advice := "a Parquet file or class folders give it cheaply"
	if s.Workers = l.setup.Workers(); info.Computes && !info.Gathered {
		// Whole samples are made, which may be slow and large.
		s.Chunk, advice = 16, "give the dataset an attribute of that name, which lists it for every index"
	}
	defer time.AfterFunc(slowScan, func() {
		l.setup.options.Log.Warn(fmt.Sprintf("the start waits while all %d samples are read to learn their %s; %s", info.Len, strings.Join(fields, " and "), advice))
	}).Stop()
	return s.Run(ctx, visit)
}
