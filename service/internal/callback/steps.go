package callback

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Steps is the client's end: its steps by id, each for the members that it is told of. A server can make it
// run no others.
type Steps map[string]func(members map[string]record.Member) (*op.Step, error)

// Answer does the work of an ask, and returns the answer's body.
func (s Steps) Answer(ctx context.Context, ask []byte) []byte {
	steps, chunk, err := s.read(ask)
	if err != nil {
		err = op.Fatal(fmt.Errorf("the server's request is malformed: %w", err))
	} else {
		err = steps.run(ctx, chunk)
	}
	if err != nil {
		return encode(nil, note{Faults: []fault{newFault(0, "", err)}})
	}
	var results []record.Entry
	var n note
	for i, it := range chunk.Items {
		switch {
		case it.Err != nil:
			n.Faults = append(n.Faults, newFault(i, it.FailedStep, it.Err))
		case steps[0].Kind == op.FlatMap:
			for _, child := range it.Children {
				results = append(results, entry(i, child, steps.writes))
			}
		case !it.Dropped:
			results = append(results, entry(i, it.Sample, steps.writes))
		}
	}
	return encode(results, n)
}

func (s Steps) read(ask []byte) (series, *op.Chunk, error) {
	entries, n, err := decode(ask)
	if err != nil {
		return nil, nil, err
	}
	if len(n.Steps) == 0 || slices.ContainsFunc(n.Steps, func(id string) bool { return s[id] == nil }) {
		return nil, nil, errors.New("it does not name steps that run in this client")
	}
	steps := make(series, len(n.Steps))
	for i, id := range n.Steps {
		if steps[i], err = s[id](n.Members[id]); err != nil {
			return nil, nil, err
		}
	}
	chunk := &op.Chunk{Items: make([]op.Item, len(entries))}
	for i := range entries {
		chunk.Items[i].Sample = entries[i].Sample
	}
	return steps, chunk, nil
}

// run applies the steps, fused where their plugin offers that.
func (s series) run(ctx context.Context, c *op.Chunk) error {
	for len(s) > 0 {
		kernel, count, alike := s[0].Kernel, 1, 1
		for alike < len(s) && s[0].Fuser != nil && s[alike].Fuser == s[0].Fuser {
			alike++
		}
		if alike > 1 {
			if fused, n := s[0].Fuser.Fuse(s[:alike]); n > 1 {
				kernel, count = fused.Kernel, n
			}
		}
		if err := kernel.Run(ctx, c); err != nil {
			return err
		}
		s = s[count:]
	}
	return nil
}
