// Package compat checks that what a release has made public keeps working. See docs/compatibility.md.
package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

const surfaceFile = "go-surface.txt"

var add = flag.Bool("add", false, "add new exported names to "+surfaceFile)

func TestTheGoSurfaceOnlyGrows(t *testing.T) {
	text, err := os.ReadFile(surfaceFile)
	if err != nil {
		t.Fatal(err)
	}
	frozen := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	current := readSurface(t, "../..")
	for _, line := range frozen {
		if !slices.Contains(current, line) {
			t.Errorf("removed or changed, which breaks programs: %s", line)
		}
	}
	added := slices.DeleteFunc(current, func(line string) bool { return slices.Contains(frozen, line) })
	if *add {
		all := slices.Sorted(slices.Values(append(frozen, added...)))
		if err := os.WriteFile(surfaceFile, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("unexport these, or make them permanent with `go test ./tests/compat -add`:\n%s", strings.Join(added, "\n"))
	}
}
