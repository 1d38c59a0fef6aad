package source_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func load(t testing.TB, d op.Dataset, at op.Cursor, fields ...string) (items []op.Item, next *op.Cursor, err error) {
	want := func(name string) bool { return len(fields) == 0 || slices.Contains(fields, name) }
	s, next, err := d.(op.Segmented).Load(t.Context(), op.LoadRequest{Cursor: at, Want: want, Reserve: func(int64) error { return nil }})
	if err != nil {
		return nil, nil, err
	}
	defer s.Release()
	c, rows := &op.Chunk{Items: make([]op.Item, s.Len())}, make([]op.Row, s.Len())
	for i := range rows {
		rows[i] = op.Row{N: i, Item: &c.Items[i]}
	}
	return c.Items, next, s.Read(t.Context(), c, rows)
}

// stream reads all shards. With resume, each segment starts from a stored cursor.
func stream(t testing.TB, d op.Dataset, resume bool, fields ...string) (items []op.Item, segments int, err error) {
	for shard := range d.Info().Shards {
		for at := (&op.Cursor{Shard: shard}); at != nil; segments++ {
			var some []op.Item
			if some, at, err = load(t, d, *at, fields...); err != nil {
				return items, segments, err
			}
			if items = append(items, some...); at != nil && resume {
				must(t, at.Reader.Close())
				stored, err := json.Marshal(at)
				must(t, err)
				at = new(op.Cursor)
				must(t, json.Unmarshal(stored, at))
			}
		}
	}
	return items, segments, nil
}

func streamed(p params) params {
	p = maps.Clone(p)
	p["stream"] = true
	return p
}

// streamsAs checks a source with and without resuming, and returns the number of its segments.
func streamsAs(t *testing.T, source string, p params, want []string) (segments int) {
	t.Helper()
	var memory budget
	d, err := openIn(t, op.Env{Memory: &memory}, source, streamed(p))
	must(t, err)
	for _, resume := range []bool{false, true} {
		var items []op.Item
		items, segments, err = stream(t, d, resume)
		must(t, err)
		expect(t, items, want...)
	}
	if memory.now.Load() != 0 || memory.peak.Load() == 0 {
		t.Errorf("%d bytes stay charged, of %d", memory.now.Load(), memory.peak.Load())
	}
	return segments
}

// longShard has segments that end for either reason, a bad sample, and two archives in one file.
func longShard(t testing.TB) []byte {
	members := []string{"README=no", "bad.cls=cat", "bad.txt=x"}
	for i := range 300 {
		members = append(members, fmt.Sprintf("é%d.cls=%d", i, i), "._junk=x", fmt.Sprintf("é%d.jpg=%s", i, strings.Repeat("p", i/297<<20)))
	}
	return slices.Concat(shard(t, tar.FormatPAX, members...), shard(t, tar.FormatGNU, "é299.png=new"))
}

// streamsAsIndexed checks the shards at path against the index of their content.
func streamsAsIndexed(t *testing.T, path string, content []byte) {
	t.Helper()
	want := showAll(read(t, open(t, "webdataset", file(t, content, nil))))
	want[0] = "bad ! member bad.cls"
	if segments := streamsAs(t, "webdataset", params{"path": path}, want); segments != 3 {
		t.Errorf("got %d segments", segments)
	}
}

func TestStreamedShardsReadAsIndexedOnes(t *testing.T) {
	content := longShard(t)
	for _, stored := range [][]byte{content, gzipped(t, content), zstded(t, string(content))} {
		streamsAsIndexed(t, write(t, t.TempDir(), "s.tar", stored), content)
	}
}

// filler makes 450 rows fill more than a segment, and more than the start from which types are taken.
var filler = strings.Repeat("x", 5000)

// repeated formats rows with their number and the filler.
func repeated(rows int, format string) string {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, format, i, filler)
	}
	return text.String()
}

func examples(rows int) (content []byte) {
	for i := range rows {
		content = append(content, framed(example(params{"n": []int64{int64(i)}, "t": []string{filler}}))...)
	}
	return content
}

func parquetOf[T any](t testing.TB, rows []T, options ...parquet.WriterOption) []byte {
	var out bytes.Buffer
	must(t, parquet.Write(&out, rows, options...))
	return out.Bytes()
}

func TestEveryRowSourceStreamsAsItIsIndexed(t *testing.T) {
	type row struct {
		N    int32    `parquet:"n"`
		Text string   `parquet:"t"`
		Word *string  `parquet:"word,dict"`
		IDs  []uint16 `parquet:"ids,list"`
	}
	rows := make([]row, 2000)
	for i := range rows {
		if rows[i] = (row{N: int32(i), Text: fmt.Sprint(i, filler), IDs: make([]uint16, i%4)}); i%3 > 0 {
			rows[i].Word = new(fmt.Sprint("w", i%7))
		}
	}
	objects := repeated(900, `{"n": %d, "m": {"t": %q}}`+"\n") + "\n{broken\n" + `{"n": null}`
	for name, c := range map[string]struct {
		source  string
		content []byte
		more    params
	}{
		"lines":           {"lines", []byte("\ufeff" + repeated(900, "%d %s\r\n\r\n") + "\xff"), nil},
		"blank lines":     {"lines", gzipped(t, repeated(900, "%d %s\r\r")), params{"keep_blank": true}},
		"UTF-16":          {"lines", []byte(wide("\ufeff"+repeated(900, "é%d %s\n"), true)), nil},
		"JSON lines":      {"jsonl", zstded(t, objects), nil},
		"a JSON array":    {"jsonl", []byte("[" + repeated(900, "{\"n\": %d,\n\"t\": %q},\n") + "3, {}]"), nil},
		"CSV":             {"csv", gzipped(t, "A title\n\nn;t\n"+repeated(900, "%d,5;\"%s\n;;x\"\n")+"n;t\nNA;\n1\n"), nil},
		"CSV with no top": {"csv", []byte(repeated(900, "%d\t\"%s\n")), params{"header": false, "delimiter": "\t", "quotes": false}},
		"TFRecord":        {"tfrecord", slices.Concat(examples(900), framed(example(params{})), framed([]byte("bad"))), nil},
		"raw TFRecord":    {"tfrecord", gzipped(t, examples(900)), params{"raw": true}},
		"Parquet":         {"parquet", parquetOf(t, rows, parquet.MaxRowsPerRowGroup(1900)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := file(t, c.content, c.more)
			d := open(t, c.source, p)
			if segments := streamsAs(t, c.source, p, showAll(read(t, d))); segments < 3 {
				t.Errorf("it has only %d segments", segments)
			}
			if estimate := open(t, c.source, streamed(p)).Info().Len; estimate < d.Info().Len/3 || estimate > 2*d.Info().Len {
				t.Errorf("it is thought to have %d rows, but has %d", estimate, d.Info().Len)
			}
		})
	}
}

func TestAStreamedRowThatDoesNotFitTheStartFails(t *testing.T) {
	objects, table := repeated(450, `{"n": %d, "none": null, "t": %q}`+"\n"), "n;none;t\n"+repeated(450, "%d;;%s\n")
	fractions := "n;t\n" + repeated(450, "%d,5;%s\n")
	for _, c := range []struct{ source, start, row, want string }{
		{"jsonl", objects, `{"n": 1.5}`, `! field "n" is float64 here, which does not fit int64; a streamed source`},
		{"jsonl", objects, `{"n": 18446744073709551615}`, "! remove `stream`"},
		{"jsonl", objects, `{"n": [1]}`, "! remove `stream`"},
		{"jsonl", objects, `{"n": {"inner": 1}}`, `! field "n" is an object here`},
		{"jsonl", objects, `{"none": 1, "t": {"a": [2]}}`, "n=null none=1 t={a:i64[1][2]}"},
		{"jsonl", objects, `{"other": 1}`, "! field \"other\" is new here; list the fields that you need in `columns`"},
		{"jsonl", objects, `{"other": null, "none": "a"}`, `n=null none="a" t=null`},
		{"csv", table, "007;;a", "! \"007\" does not fit its type, i64; give the column's type in `types`"},
		{"csv", table, "1,5;;a", "! does not fit"},
		{"csv", table, "?;;a", "! does not fit"},
		{"csv", table, "1;2;a", `! column "none": "2" does not fit`},
		{"csv", table, "NA;b;3", `n=null none="b" t="3"`},
		{"csv", fractions, "1.5;a", "! is ambiguous; give the decimal mark"},
		{"csv", fractions, "9007199254740993;a", "! does not fit"},
		{"csv", fractions, "1,250;a", `n=f64[1.25] t="a"`},
		{"tfrecord", string(examples(450)), string(framed(example(params{"n": []int64{1, 2}}))), "! has 2 values here"},
		{"tfrecord", string(examples(450)), string(framed(example(params{"n": []float32{1}}))), "! remove `stream`"},
		{"tfrecord", string(examples(450)), string(framed(example(params{"other": []int64{1}}))), "! is new here"},
	} {
		items, _, err := stream(t, open(t, c.source, file(t, c.start+c.row, params{"stream": true})), false)
		must(t, err)
		expect(t, items[450:], "f:450 "+c.want)
	}
}

func TestAStreamedFileThatDoesNotFitTheOthers(t *testing.T) {
	type narrow struct {
		N int32 `parquet:"n"`
	}
	type wide struct {
		N int64 `parquet:"n"`
	}
	type more struct {
		N     int16 `parquet:"n"`
		Other int16 `parquet:"other"`
	}
	usual := string(parquetOf(t, []narrow{{1}}))
	for _, c := range []struct{ source, usual, last, want, ofN string }{
		{"parquet", usual, string(parquetOf(t, []wide{{1}})), "! it is i64 here, which does not fit i32", "! remove `stream`"},
		{"parquet", usual, string(parquetOf(t, []more{{1, 2}})), `! column "other" is new here`, "n=i32[1]"},
		{"csv", "n,t\n1,a\n", "other,n\na,1\n", `! column "other" is new here`, "n=1"},
	} {
		// The last of eight files is not surveyed.
		dir := t.TempDir()
		for i, content := range append(slices.Repeat([]string{c.usual}, 7), c.last) {
			write(t, dir, fmt.Sprint(i), content)
		}
		d := open(t, c.source, params{"path": dir + "/*", "stream": true})
		for want, fields := range map[string][]string{c.want: nil, c.ofN: {"n"}} {
			items, _, err := stream(t, d, false, fields...)
			must(t, err)
			expect(t, items[7:], "7:0 "+want)
		}
	}
}

func TestDamageEndsAStream(t *testing.T) {
	lines, table := repeated(900, "%d %s\n"), "n\tt\n"+repeated(900, "%d\t%s\n")
	cut := func(content []byte) []byte { return content[:len(content)-3] }
	for _, c := range []struct {
		source  string
		content []byte
		want    string
	}{
		{"lines", cut(gzipped(t, lines)), "gzip data is cut short"},
		{"lines", cut(zstded(t, lines)), "zstd data is cut short"},
		{"jsonl", []byte("[" + repeated(900, `{"n": %d, "t": %q},`)), "the JSON never ends"},
		{"csv", []byte(table + "1\t\"a\n2\tb\n"), "line 902 opens a quote that never closes"},
		{"csv", []byte(table + "1\t\"a\" b\n"), "line 902 is well formed only if quotes are text"},
		{"csv", []byte(table + "1\t\"a\n2\tb\"\n"), "it is ambiguous: line 902"},
		{"tfrecord", cut(examples(900)), "cut short in record 899"},
		{"webdataset", longShard(t)[:3<<20], "cut short"},
	} {
		d := open(t, c.source, file(t, c.content, params{"stream": true}))
		for _, resume := range []bool{false, true} {
			if _, _, err := stream(t, d, resume); err == nil || op.IsTransient(err) || !strings.Contains(err.Error(), "/f: ") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s gives %v, want %q", c.source, err, c.want)
			}
		}
	}
}

func TestAStreamedFolderRefusesAStrangerWhenItGetsThere(t *testing.T) {
	dir := t.TempDir()
	for i := range 7 {
		write(t, dir, fmt.Sprint(i, ".jsonl"), `{"a": 1, "b": 2}`)
	}
	write(t, dir, "stats.json", `{"a": 7}`)
	if _, _, err := stream(t, open(t, "jsonl", params{"path": dir, "stream": true}), false); err == nil || !strings.Contains(err.Error(), `it lacks "b"`) {
		t.Errorf("got %v", err)
	}
}

func TestAStreamedShardThatChangesIsFatal(t *testing.T) {
	dir := t.TempDir()
	d := open(t, "webdataset", params{"path": write(t, dir, "s.tar", shard(t, tar.FormatGNU, "a.cls=1")), "stream": true})
	write(t, dir, "s.tar", shard(t, tar.FormatGNU, "a.cls=1", "b.cls=2"))
	if _, _, err := stream(t, d, false); !op.IsFatal(err) {
		t.Errorf("got %v", err)
	}
}

func FuzzStreamed(f *testing.F) {
	sources := []string{"webdataset", "lines", "jsonl", "csv", "tfrecord", "parquet"}
	seeds := [][]byte{shard(f, tar.FormatPAX, "é.cls=1", "b.txt=x"), []byte("a\nb"), []byte(`[{"a": 1}]`), []byte("a,b\n1,\"x\""), twoExamples(), smallParquet(f)}
	for i, seed := range seeds {
		f.Add(uint8(i), seed)
	}
	f.Fuzz(func(t *testing.T, source uint8, content []byte) {
		d, err := openIn(t, op.Env{}, sources[int(source)%len(sources)], file(t, content, params{"stream": true}))
		if err == nil && d.Info().Len < 10000 {
			_, _, err = stream(t, d, true)
		}
		if op.IsTransient(err) {
			t.Errorf("damage would be retried: %v", err)
		}
	})
}
