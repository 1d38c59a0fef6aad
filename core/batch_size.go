package core

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/collate"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// rowOverhead is the least that a batch in the making keeps for each row, beside the row's data.
const rowOverhead = 200

// checkBatchSize refuses a batch that the types alone show to be too large for the machine. The others are
// judged as their samples come.
func (l *Loader) checkBatchSize() error {
	p, layout := l.essential.Plan, l.layout
	if p.Batch.Size == 0 {
		return nil
	}
	rows := int64(layout.Size)
	if !layout.Pad && layout.StepsPerEpoch == 0 {
		if layout.Lanes > 0 {
			return nil // Few samples may reach the batch.
		}
		rows = min(rows, layout.Samples/int64(layout.World))
	}
	rowBytes := rowOverhead + max(knownBytes(p.SampleSchema(), 0), knownBytes(p.Output(), 1))
	if err := collate.CheckSize(l.setup.budget, rows, float64(rows)*rowBytes); err != nil {
		return usage("%v", err)
	}
	return nil
}

// knownBytes adds up the tensors whose types give all dimensions but the first few.
func knownBytes(schema record.Schema, skipped int) (total float64) {
	for _, t := range schema.Fields {
		if t.Kind != record.Tensor || t.Shape == nil || len(t.Shape) < skipped || slices.Contains(t.Shape[skipped:], record.AnyDim) {
			continue
		}
		bytes := float64(t.DType.Size())
		for _, dim := range t.Shape[skipped:] {
			bytes *= float64(dim)
		}
		total += bytes
	}
	return total
}
