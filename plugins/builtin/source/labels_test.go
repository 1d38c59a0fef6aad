package source_test

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/mix"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

// A cache, and a remote worker that reads for itself, take two samples of one Version for the same.
func firstVersion(t *testing.T, d op.Dataset) string {
	t.Helper()
	version, err := d.(op.Versioned).Version(t.Context(), 0)
	must(t, err)
	return version
}

func TestAMixedSamplesVersionFollowsItsLabel(t *testing.T) {
	var catalog op.Catalog
	must(t, catalog.Add("", source.Provider()))
	mixer, dir := mix.Provider(&catalog).Sources[0], folder(t, "a/1.jpg", "b/1.jpg")
	openMix := func(classes ...string) op.Dataset {
		p, err := op.NewParams(mixer.Spec.Params, params{"sources": []any{params{"image_folder": dir}}, "classes": classes})
		must(t, err)
		d, err := mixer.Open(t.Context(), p, op.Env{})
		must(t, err)
		t.Cleanup(func() { must(t, d.Close()) })
		return d
	}
	if firstVersion(t, openMix("a", "b")) == firstVersion(t, openMix("b", "a")) {
		t.Error("the labels 0 and 1 have one version")
	}
}

func TestAnImagesVersionFollowsItsRowAndItsClasses(t *testing.T) {
	dir := folder(t, "a/1.jpg", "b/1.jpg")
	seen := map[string]bool{}
	for _, rows := range []string{"file_name,n\na/1.jpg,1\nb/1.jpg,1\n", "file_name,n\na/1.jpg,22\nb/1.jpg,1\n", "file_name,label\na/1.jpg,a\nb/1.jpg,b\n"} {
		write(t, dir, "metadata.csv", rows)
		for _, classes := range [][]string{{"a", "b"}, {"b", "a"}} {
			seen[firstVersion(t, open(t, "image_folder", params{"path": dir, "classes": classes}))] = true
		}
	}
	if len(seen) != 6 {
		t.Errorf("6 different samples have %d versions", len(seen))
	}
}
