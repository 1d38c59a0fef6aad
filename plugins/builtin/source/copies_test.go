package source_test

import (
	"archive/tar"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func TestAPortableIndexNoticesAnEditThatItsProbeMisses(t *testing.T) {
	var members []string
	for i := range 100 {
		members = append(members, fmt.Sprintf("%02d.txt=%s", i, filler))
	}
	moved := slices.Clone(members)
	moved[20], moved[21] = moved[20]+filler[:1024], moved[21][:len(moved[21])-1024]
	lines, objects, table := repeated(100, "%02d %s\n"), repeated(100, `{"t": "%02d %s"}`+"\n"), "n,t\n"+repeated(100, "%d,%s\n")
	for source, contents := range map[string][2]string{
		"lines":      {lines, strings.Replace(lines, "x\n22", "\nx22", 1)},
		"jsonl":      {objects, strings.Replace(objects, "21 x", "21 y", 1)},
		"csv":        {table, strings.Replace(table, "\n21,", "\n01,", 1)},
		"webdataset": {string(shard(t, tar.FormatGNU, members...)), string(shard(t, tar.FormatGNU, moved...))},
	} {
		dir := params{"index_dir": t.TempDir()}
		want := showAll(read(t, open(t, source, file(t, contents[0], dir))))
		expect(t, read(t, open(t, source, file(t, contents[0], dir))), want...)
		items := read(t, open(t, source, file(t, contents[1], dir)))
		if err := items[21].Err; !op.IsFatal(err) || !strings.Contains(err.Error(), "differs from the file that its index") {
			t.Errorf("%s gives %v", source, err)
		}
		for i, got := range showAll(items) {
			if got != want[i] && !op.IsFatal(items[i].Err) {
				t.Errorf("%s gives %.80s", source, got)
			}
		}
	}
}

func TestAPortableIndexIsNotUsedForACompressedFileWithAnotherFrame(t *testing.T) {
	// Frames of one length keep the file's size, and only the last one's checksum is at its end.
	frames := func(edited string) string {
		same := string(zstded(t, "same\n"))
		return strings.Repeat(same, 5000) + string(zstded(t, edited)) + strings.Repeat(same, 15_000)
	}
	dir, original := params{"index_dir": t.TempDir()}, frames("same\n")
	open(t, "lines", file(t, original, dir))
	for content, want := range map[string]string{original: "same", frames("edit\n"): "edit"} {
		copied := file(t, content, dir)
		for range 2 {
			expect(t, read(t, open(t, "lines", copied))[5000:5001], fmt.Sprintf("f:5000 text=%q", want))
		}
	}
}

func TestAPortableIndexThatHoldsTheContentIsNotUsedForAnotherFile(t *testing.T) {
	dir := params{"index_dir": t.TempDir(), "encoding": "latin-1"}
	text := repeated(100, "%02d %s\n")
	open(t, "lines", file(t, text, dir))
	before := indexes(t, dir["index_dir"].(string))
	expect(t, read(t, open(t, "lines", file(t, strings.Replace(text, "21 ", "ab ", 1), dir)))[21:22], fmt.Sprintf(`f:21 text="ab %s"`, filler))
	expectUntouched(t, dir["index_dir"].(string), before)
}
