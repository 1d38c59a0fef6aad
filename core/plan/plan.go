// Package plan holds a pipeline with its operators bound and its types checked, and the Rule
// interface through which the optimizer rewrites it.
package plan

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/pipeline"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Plan is the path of a sample from the source to a delivered batch. Build gives the logical plan,
// which is the document as written. Rules make it physical: they move and remove nodes and set Fuse
// and CacheAfter.
type Plan struct {
	Source Source
	// Order decides which samples are read, and when. Its nodes are applied to indexes, before
	// anything is read: filters on metadata, splits, shuffles, draws, takes and repeats.
	Order []*Node
	// Steps see single samples, and BatchSteps whole batches.
	Steps      []*Node
	Batch      Batch
	BatchSteps []*Node

	// Fuse lets providers run adjacent steps as one kernel.
	Fuse bool
	// Columns says that batches are gathered from the source's columns, and that Steps run on those.
	Columns bool
	// CacheAfter is the id of the step whose results are cached, op.SourceStep, or empty. If the step is
	// random, the results are those of its Prepare.
	CacheAfter string
	// SeekIndexes lets steps keep those, and SeekIndexBytes is the room that cached samples must leave them.
	SeekIndexes    bool
	SeekIndexBytes int64
	// Lanes is the number of lanes, and LaneShare how many consecutive samples of one go into a batch.
	Lanes, LaneShare int

	env op.Env
}

// Source is a plan's source.
type Source struct {
	Written pipeline.Step
	Source  op.Source
	Params  op.Params
	// Info holds only the declared Schema until the source is opened.
	Info op.DatasetInfo
	// Fields lists the only fields that are read, or is nil for all.
	Fields []string
}

// Wants reports whether the plan uses a field of the source or a path into one, in whole or in part.
func (s Source) Wants(field string) bool {
	return s.Fields == nil || slices.ContainsFunc(s.Fields, func(used string) bool { return s.Info.Schema.Overlap(used, field) })
}

// Node is one step of a plan.
type Node struct {
	ID       string
	Written  pipeline.Step
	Operator op.Operator
	Params   op.Params
	// Group is the id of the any_order that holds the step, or empty.
	Group    string
	Children []*Node

	// In, Round, Drafted and Step are set by Rebind. Round and Drafted are as in op.Config.
	Round   map[string]record.DType
	Drafted bool
	In      record.Schema
	Step    *op.Step

	// earlier has the ids of the steps that were written before this one, if it chooses by a field.
	earlier []string
	batched bool // it stands after batch
}

// Kind is the kind of the node's operator.
func (n *Node) Kind() op.Kind { return n.Operator.Spec.Kind }

// OneToOne reports whether the step gives exactly one sample for each that it takes.
func (n *Node) OneToOne() bool {
	return n.Kind() == op.Map || n.Kind() == op.Composite || n.Kind() == op.BatchMap
}

// MustFollow reports whether the document's `after` puts n behind other.
func (n *Node) MustFollow(other *Node) bool { return slices.Contains(n.Written.After, other.ID) }

// OneToOne reports whether each sample's place in its batch is known before it is computed.
func (p *Plan) OneToOne() bool {
	return !slices.ContainsFunc(p.Steps, func(n *Node) bool { return !n.OneToOne() })
}

// Output describes what the plan delivers.
func (p *Plan) Output() record.Schema {
	return outOf(p.BatchSteps, p.Batch.schema(p.SampleSchema()))
}

// SampleSchema describes the samples that reach the batch.
func (p *Plan) SampleSchema() record.Schema { return outOf(p.Steps, p.Source.Info.Schema) }

func outOf(nodes []*Node, in record.Schema) record.Schema {
	if len(nodes) == 0 {
		return in
	}
	return nodes[len(nodes)-1].Step.Out
}

// CachePoint is the number of Steps before the cache, or -1 if nothing is cached.
func (p *Plan) CachePoint() int {
	if p.CacheAfter == op.SourceStep {
		return 0
	}
	if i := slices.IndexFunc(p.Steps, func(n *Node) bool { return n.ID == p.CacheAfter }); i >= 0 {
		if p.Prepares() {
			return i
		}
		return i + 1
	}
	return -1
}

// Preparable returns the first step that cannot be cached, if it has a part that can.
func (p *Plan) Preparable() *Node {
	if at := p.Cacheable(); at < len(p.Steps) && p.Steps[at].Step.Prepare != nil {
		return p.Steps[at]
	}
	return nil
}

// Prepares reports whether the cache holds what the step after its point prepares.
func (p *Plan) Prepares() bool {
	n := p.Preparable()
	return n != nil && n.ID == p.CacheAfter
}

// Cacheable is the number of leading Steps whose results may be cached.
func (p *Plan) Cacheable() int {
	for i, n := range p.Steps {
		if !n.Step.Deterministic || (!n.OneToOne() && n.Kind() != op.Filter) {
			return i
		}
	}
	return len(p.Steps)
}

// Clone returns a plan that can be rewritten without touching p.
func (p *Plan) Clone() *Plan {
	clone := *p
	clone.Order, clone.Steps, clone.BatchSteps = cloneNodes(p.Order), cloneNodes(p.Steps), cloneNodes(p.BatchSteps)
	return &clone
}

func cloneNodes(nodes []*Node) []*Node {
	clones := make([]*Node, len(nodes))
	for i, n := range nodes {
		clones[i] = new(*n)
	}
	return clones
}

// IDs lists the nodes' ids.
func IDs(nodes []*Node) []string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.ID
	}
	return ids
}
