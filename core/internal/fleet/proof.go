package fleet

import (
	"context"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Two machines see the same data if their sources have the same identity and each sample that is read
// has the same version on both, which is the evidence that a cache entry rests on too.

// sourceIdentity is empty for a source that cannot tell versions, and for one that is read in windows of segments,
// each of which every worker would otherwise fetch for a few samples.
func sourceIdentity(source plan.Source, dataset op.Dataset) string {
	if _, versioned := dataset.(op.Versioned); !versioned {
		return ""
	}
	info := dataset.Info()
	dealt := slices.ContainsFunc(info.Segments, func(e op.Extent) bool { return !e.Scatter && !e.Direct })
	if info.Random || info.Shards > 0 || dealt {
		return ""
	}
	return plan.Hash(source.Fingerprint(), info.Fingerprint)
}

// prove digests the versions of samples of a dataset that has an identity. It is empty if one has none.
func prove(ctx context.Context, dataset op.Dataset, indexes []int64) string {
	versions := make([]string, len(indexes))
	samples := dataset.Info().Len
	for i, index := range indexes {
		if index < 0 || index >= samples {
			return ""
		}
		var err error
		if versions[i], err = dataset.(op.Versioned).Version(ctx, index); err != nil {
			return ""
		}
	}
	return plan.Hash(versions...)
}
