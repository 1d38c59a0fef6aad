package source_test

import (
	"archive/tar"
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// fuzz checks that any file is refused or read: with no panic, no fault that would be retried, and
// values that fit the schema.
func fuzz(f *testing.F, source string, more params, wrap func([]byte) []byte, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		p := file(t, wrap(content), more)
		p["index_dir"] = t.TempDir()
		d, err := openIn(t, op.Env{}, source, p)
		if err != nil || d.Info().Len > 10000 {
			return
		}
		for _, it := range read(t, d, d.Info().Schema.Without("image").Names()...) {
			if it.Key == "" && it.Err == nil && source != "coco" || op.IsTransient(it.Err) {
				t.Errorf("sample %q gives %v", it.Key, it.Err)
			}
		}
	})
}

func FuzzLines(f *testing.F) {
	fuzz(f, "lines", nil, slices.Clone, "a\r\nb", wide("\ufeffa\n", true), string(gzipped(f, "a\nb")), string(zstded(f, "a\nb")))
}

func FuzzJSONL(f *testing.F) {
	fuzz(f, "jsonl", nil, slices.Clone, `{"a":[{"b":[1,2.5]},null],"":{"":NaN}}`+"\n"+`{"a":[[]],"c":"\u00e9"}`+"\n"+`{"a.b":true}`,
		`[{"a": "\"]"}, 1,`+"\n{}]")
}

func FuzzCSV(f *testing.F) {
	fuzz(f, "csv", nil, slices.Clone, "a, b,\n1, \"x\"\"\r\n\",\n", "sep=;\n;a\n1;2.5\n",
		"Title;\n\na;b\nNA;1,5\n2;1.234,5\n", "a\tb\n\"x\t1\n\"y\" z\t2\n", "t\nA, b\n\"c\n\"\n")
}

func FuzzWebDataset(f *testing.F) {
	fuzz(f, "webdataset", nil, slices.Clone, string(shard(f, tar.FormatPAX, "é.cls=1", "b.txt=x",
		"b.npy="+npy("{'descr': '>u2', 'fortran_order': True, 'shape': (1, 2)}", "abcd"))))
}

func FuzzTFRecord(f *testing.F) { fuzz(f, "tfrecord", nil, slices.Clone, string(twoExamples())) }

func FuzzExample(f *testing.F) {
	fuzz(f, "tfrecord", nil, func(data []byte) []byte { return slices.Concat(twoExamples(), framed(data)) },
		string(example(params{"label": []int64{1, 300}, "x": []float32{1}, "tags": []string{"a"}})))
}

func FuzzTokens(f *testing.F) {
	fuzz(f, "tokens", params{"length": 2}, slices.Clone, npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2)}", "abcd"))
}

func FuzzCOCO(f *testing.F) {
	fuzz(f, "coco", params{"images": f.TempDir(), "masks": true}, slices.Clone, annotations, strings.Replace(annotations, "[1, 2, 3]", `"123"`, 1))
}

func smallParquet(t testing.TB) []byte {
	type row struct {
		Text string    `parquet:"text,dict"`
		IDs  [][]int32 `parquet:"ids,list"`
	}
	var out bytes.Buffer
	must(t, parquet.Write(&out, []row{{"a", [][]int32{{1}, {2, 3}}}, {"b", nil}}))
	return out.Bytes()
}

func FuzzParquet(f *testing.F) { fuzz(f, "parquet", nil, slices.Clone, string(smallParquet(f))) }

func FuzzArrow(f *testing.F) {
	seed, err := os.ReadFile("internal/ipc/testdata/plain.arrows")
	must(f, err)
	seeds := []string{string(seed)}
	for at := 0; at < len(seed); at += 9 {
		damaged := slices.Clone(seed)
		damaged[at] ^= 3
		seeds = append(seeds, string(damaged))
	}
	fuzz(f, "arrow", nil, slices.Clone, seeds...)
}
