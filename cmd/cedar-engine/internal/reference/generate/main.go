// Command generate writes the reference page and the Python functions of the built-in operators.
// It runs in the root of the checkout, through `make generate`.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/reference"
	"github.com/cedar-engine/cedar-engine/engine"
)

const (
	page       = "docs/reference/operators.md"
	pythonRoot = "sdk/python/src/cedar_engine"
)

func main() {
	files, err := generated()
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generated returns each file's text by its path in the checkout.
func generated() (map[string]string, error) {
	catalog, closer, err := engine.Catalog(context.Background(), nil)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	files := map[string]string{page: reference.Page(catalog.Specs())}
	for name, text := range reference.Python(catalog.Specs()) {
		files[filepath.Join(pythonRoot, name)] = text
	}
	return files, nil
}
