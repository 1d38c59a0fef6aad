package artifact

import (
	"path/filepath"
	"testing"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func FuzzAcceptedManifestsStayInBounds(f *testing.F) {
	for _, name := range []string{"a/b", "../a", "a/../../b", "/a", "", "."} {
		var pack Pack
		asset := pack.Add(AssetLayer, []byte("a"), map[string]string{oci.AnnotationTitle: name})
		if _, err := pack.Wasm([]oci.Descriptor{pack.Add(WasmLayer, nil, nil), asset}, nil); err != nil {
			f.Fatal(err)
		}
		f.Add(pack[len(pack)-1].Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil || m.Check(100) != nil {
			return
		}
		for _, layer := range m.Layers {
			if !filepath.IsLocal(Name(layer)) || layer.Digest.Validate() != nil || layer.Size < 0 || layer.Size > 100 {
				t.Fatalf("accepted %+v", layer)
			}
		}
	})
}
