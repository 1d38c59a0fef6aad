package mix

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// checkKeypoints refuses sources whose keypoints would share a batch although their rows mean different points.
func checkKeypoints(parts []op.Dataset) error {
	names := make([][]string, len(parts))
	for i, part := range parts {
		if named, ok := part.(interface{ KeypointNames() []string }); ok {
			names[i] = named.KeypointNames()
		}
		for j, earlier := range names[:i] {
			for row, name := range names[i] {
				if other := slices.Index(earlier, name); name != "" && other >= 0 && other != row {
					return op.BadParam("sources", "order their keypoints differently: %q is number %d in source %d and number %d in source %d. "+
						"List the files in the `path` of one `coco`, which joins keypoints by name", name, other, j, row, i)
				}
			}
		}
	}
	return nil
}
