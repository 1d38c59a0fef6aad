package source_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// file reads one file of the given content, under the name "f".
func file[T string | []byte](t testing.TB, content T, more params) params {
	t.Helper()
	p := params{"path": write(t, t.TempDir(), "f", content)}
	for name, value := range more {
		p[name] = value
	}
	return p
}

func wide(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit>>8 | unit<<8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestTextAsEditorsSaveIt(t *testing.T) {
	const separators = "a\u2028b\u0085c"
	quoted := fmt.Sprintf("%q", separators)
	for source, c := range map[string]struct {
		clean string
		want  []string
	}{
		"lines": {"caf\u00e9 \U0001F600\n" + separators + "\n", []string{"f:0 text=\"café \U0001F600\"", "f:1 text=" + quoted}},
		"jsonl": {`{"t":"é"}` + "\n" + `{"t":"` + separators + "\"}\n", []string{`f:0 t="é"`, "f:1 t=" + quoted}},
		"csv":   {"name,n\né,1\n" + separators + ",2\n", []string{`f:0 n=1 name="é"`, "f:1 n=2 name=" + quoted}},
	} {
		crlf := strings.ReplaceAll(c.clean, "\n", "\r\n")
		for name, content := range map[string]string{
			"clean": c.clean, "mark": "\ufeff" + c.clean, "CRLF": crlf, "CR": strings.ReplaceAll(c.clean, "\n", "\r"),
			"blank rows": "\n" + strings.ReplaceAll(c.clean, "\n", "\n \t\r\n\n"), "no final newline": strings.TrimSuffix(c.clean, "\n"),
			"UTF-16": wide("\ufeff"+crlf, false), "UTF-16 BE": wide("\ufeff"+c.clean, true), "UTF-16 unmarked": wide(c.clean, false),
			"gzip": string(gzipped(t, c.clean)), "zstd": string(zstded(t, c.clean)), "gzip of UTF-16": string(gzipped(t, wide("\ufeff"+crlf, false))),
		} {
			t.Run(source+"/"+name, func(t *testing.T) { expect(t, read(t, open(t, source, file(t, content, nil))), c.want...) })
		}
	}
}

func TestLines(t *testing.T) {
	const latin = "ok\n\ncaf\xe9 \x80\n"
	expect(t, read(t, open(t, "lines", file(t, latin, nil))), `f:0 text="ok"`, "f:1 ! f line 3: it is not valid UTF-8")
	expect(t, read(t, open(t, "lines", file(t, latin, params{"encoding": "cp1252", "keep_blank": true}))),
		`f:0 text="ok"`, `f:1 text=""`, `f:2 text="café €"`)
	refused(t, "lines", file(t, "\n\n", nil), "found no samples")
	refused(t, "lines", file(t, "BZh91AY&SY...", nil), "bzip2")

	long := strings.Repeat("x", 10<<20)
	if items := read(t, open(t, "lines", file(t, "a\n"+long+"\nb", nil))); len(items) != 3 || string(items[1].Get("text").Data) != long {
		t.Error("a line of 10 MiB is not one record")
	}
	refused(t, "lines", file(t, zstded(t, "a\n"+strings.Repeat(long, 7)), params{"max_expansion": 1 << 30}), "line 2: the record is longer than the limit of 64 MiB")
}

func TestFoldersOfShards(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "b/2.txt.gz", gzipped(t, "two"))
	write(t, dir, "1.TXT", "one")
	write(t, dir, "empty.txt", "")
	write(t, dir, "README.md", "no data")
	expect(t, read(t, open(t, "lines", params{"path": dir})), `1.TXT:0 text="one"`, `b/2.txt.gz:0 text="two"`)
	refused(t, "csv", params{"path": dir}, "with the extensions csv, tsv")
}

func jsonl(t testing.TB, more params, rows ...string) params {
	return file(t, strings.Join(rows, "\n"), more)
}

func TestJSONValues(t *testing.T) {
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil,
		`{"id": 9007199254740993, "u": 18446744073709551615, "x": NaN, "key": "k", "ok": true, "s": "NaN \" \ud83d\ude00\n"}`,
		`{"id": -9223372036854775808, "u": 1, "x": -Infinity, "key": "", "ok": false, "s": "first", "s": "last"}`,
		`{"id": 0, "u": 2, "x": 3, "key": "\u0000", "ok": null, "s": ""}`))),
		`f:0 id=9007199254740993 key_="k" ok=bool[true] s="NaN \" 😀\n" u=u64[18446744073709551615] x=f64[NaN]`,
		`f:1 id=-9223372036854775808 key_="" ok=bool[false] s="last" u=u64[1] x=f64[-Inf]`,
		`f:2 id=0 key_="\x00" ok=null s="" u=u64[2] x=f64[3]`)
}

func TestJSONNesting(t *testing.T) {
	rows := []string{
		`{"m": {"a": {"b": 1}}, "ids": [1, 2], "boxes": [[1, 2.5], [3, 4]], "chat": [{"role": "user", "text": "hi"}, {"role": "bot"}]}`,
		`{"m": null, "ids": [], "boxes": [], "chat": []}`,
		`{"m.a": {"b": 2}, "ids": [1, null], "boxes": [[1], [2, 3]], "chat": null}`,
	}
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, rows...))),
		`f:0 boxes=f64[2,2][1 2.5 3 4] chat.role=("user" "bot") chat.text=("hi" null) ids=i64[2][1 2] m.a.b=1`,
		`f:1 boxes=f64[0,0][] chat.role=() chat.text=() ids=i64[0][] m.a.b=null`,
		`f:2 boxes=(f64[1][1] f64[2][2 3]) chat.role=null chat.text=null ids=(1 null) m.a.b=2`)
	expect(t, read(t, open(t, "jsonl", jsonl(t, params{"columns": "m"}, rows...))), "f:0 m.a.b=1", "f:1 m.a.b=null", "f:2 m.a.b=2")
	refused(t, "jsonl", jsonl(t, params{"columns": "idz"}, rows...), `unknown column "idz"`)
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, `{"a": "x"}`, `{"a": {"b": 1}}`))), `f:0 a.b=null a="x"`, "f:1 a.b=1 a=null")
}

func TestJSONTypesIgnoreRowOrder(t *testing.T) {
	rows := append(slices.Repeat([]string{`{"a": null, "n": 1}`}, 10000), `{"a": "x", "n": 2, "extra": 5}`, `{"a": null, "n": "two"}`)
	forward := read(t, open(t, "jsonl", jsonl(t, nil, rows...)))
	expect(t, forward[9999:], "f:9999 a=null extra=null n=1", `f:10000 a="x" extra=5 n=2`,
		`f:10001 ! f line 10002: field "n" is a string here, but a number in most rows`)
	slices.Reverse(rows)
	backward := read(t, open(t, "jsonl", jsonl(t, nil, rows...)))
	expect(t, backward[:3], `f:0 ! f line 1: field "n" is a string here`, `f:1 a="x" extra=5 n=2`, "f:2 a=null extra=null n=1")
}

func TestBadJSONFailsOnlyItsRow(t *testing.T) {
	for row, want := range map[string]string{
		`{"a": 1, "b": `:                     "not valid JSON",
		`{"a": 1} {"a": 2}`:                  "not valid JSON",
		`{"a": 1, "b": 1NaN}`:                "not valid JSON",
		`{"a": 1, "b": "\q"}`:                "not valid JSON",
		"{\"a\": 1, \"b\": \"\xff\"}":        "not valid UTF-8",
		`[1]`:                                "not a JSON object",
		`{"a": [1]}`:                         "is an array here",
		`{"a": 9007199254740993}`:            "cannot hold 9007199254740993 exactly",
		`{"a": 123456789012345678901234}`:    "more than 64 bits",
		strings.Repeat(`{"b":`, 100000):      "limit of 64 levels",
		`{"b":` + nested("[", "]", 13) + `}`: "or 12 of arrays",
	} {
		d := open(t, "jsonl", jsonl(t, nil, `{"a": 0.5}`, "", row, `{"a": 2}`))
		expect(t, read(t, d, "a"), "f:0 a=f64[0.5]", "f:1 ! "+want, "f:2 a=f64[2]")
		expect(t, read(t, d, "a")[1:2], "f:1 ! f line 3: ")
	}
}

func TestJSONDocuments(t *testing.T) {
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, "\ufeff[", ` {"a": "]\"{"}, 7, {"a": tru}, "x,y",`, ` {"a":`, `NaN, "a": "b"}`, "]"))),
		`f:0 a="]\"{"`, "f:1 ! f line 2: it is not a JSON object", "f:2 ! f line 2: it is not valid JSON", "f:3 ! f line 2", `f:4 a="b"`)
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, "{\r", ` "a": 1`, "}", "{", ` "a": 2`, "}"))), "f:0 a=1", "f:1 a=2")
	refused(t, "jsonl", jsonl(t, nil, `[{"a": 1}]`, `[{"a": 2}]`), "line 2: text follows the array")
	const whole = `[{"a": "\\"}, {"a": [1]}]`
	for size := 1; size < len(whole); size++ {
		refused(t, "jsonl", jsonl(t, nil, whole[:size]), "cut short")
	}
}

func TestFoldersLeaveOutDescriptions(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.txt", "one")
	write(t, dir, "README.txt", "about")
	write(t, dir, "LICENSE", "terms")
	for _, path := range []string{dir, dir + "/*"} {
		expect(t, read(t, open(t, "lines", params{"path": path})), `a.txt:0 text="one"`)
	}
	for _, path := range []any{dir + "/{a,README}.txt", []string{dir, dir + "/README.txt"}} {
		if n := open(t, "lines", params{"path": path}).Info().Len; n != 2 {
			t.Errorf("%v gives %d samples", path, n)
		}
	}
}

func TestJSONMetadataIsKnownByItsFields(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "part-0.json", `{"id": 1, "t": "a"}`+"\n"+`{"id": 2, "t": "b"}`)
	write(t, dir, "part-1.json", `{"id": 3, "t": "c", "rare": 1}`)
	clean := open(t, "jsonl", params{"path": dir})
	write(t, dir, "a/stats.json", `{"id": "set", "rows": 3, "bytes": 70}`)
	write(t, dir, "labels.json", "[\n\"cat\"\n]")
	write(t, dir, "shards.json.gz", gzipped(t, `[{"file": "part-0.json"}, {"file": "part-1.json"}]`))
	var log strings.Builder
	d, err := openIn(t, op.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, "jsonl", params{"path": dir})
	must(t, err)
	expect(t, read(t, d), showAll(read(t, clean))...)
	if d.Info().Fingerprint != clean.Info().Fingerprint || !strings.Contains(log.String(), "leaving out 3 .json file(s)") {
		t.Errorf("the fingerprint changed, or the log is %q", log.String())
	}
	if n := open(t, "jsonl", params{"path": []string{dir, dir + "/a/stats.json"}}).Info().Len; n != 4 {
		t.Errorf("a file that is named is left out: %d samples", n)
	}

	each := t.TempDir()
	write(t, each, "a.json", "{\n\"x\": 1}")
	write(t, each, "b.json", `{"y": 2}`)
	expect(t, read(t, open(t, "jsonl", params{"path": each})), "a.json:0 x=1 y=null", "b.json:0 x=null y=2")
}

func nested(open, closed string, depth int) string {
	return strings.Repeat(open, depth) + strings.Repeat(closed, depth)
}

func TestCSVCells(t *testing.T) {
	const table = "code,note,n,x,big\n007,NA,1,0.5,9007199254740993\n12,null,,NaN,1\n3,\"a,\"\"b\"\"\r\nc\",-3,2,2\n4,5\" disk,4,1e3,3\n"
	want := []string{
		`f:0 big=9007199254740993 code="007" n=1 note="NA" x=f64[0.5]`, `f:1 big=1 code="12" n=null note="null" x=f64[NaN]`,
		`f:2 big=2 code="3" n=-3 note="a,\"b\"\nc" x=f64[2]`, `f:3 big=3 code="4" n=4 note="5\" disk" x=f64[1000]`,
	}
	expect(t, read(t, open(t, "csv", file(t, table, nil))), want...)
	expect(t, read(t, open(t, "csv", file(t, table, params{"types": params{"code": "int32", "big": "string"}})), "code", "big")[:1],
		`f:0 big="9007199254740993" code=i32[7]`)
	expect(t, read(t, open(t, "csv", file(t, table, params{"types": params{"note": "int64"}})))[3:], `f:3 ! f line 6: column "note"`)
	refused(t, "csv", file(t, table, params{"types": params{"cod": "int64"}}), `did you mean "code"`)
}

func TestCSVNotation(t *testing.T) {
	const table = "x;n;s;dotted\n0,5;NA;a,b;1.234\n-1234,25;2;NA;2\n"
	expect(t, read(t, open(t, "csv", file(t, table, params{"decimal": ",", "nulls": "NA"}))),
		`f:0 dotted="1.234" n=null s="a,b" x=f64[0.5]`, `f:1 dotted="2" n=2 s=null x=f64[-1234.25]`)
	var log strings.Builder
	_, err := openIn(t, op.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, "csv", file(t, table, nil))
	if err != nil || strings.Count(log.String(), "decimal mark") != 1 {
		t.Errorf("the log is %q: %v", log.String(), err)
	}
	expect(t, read(t, open(t, "csv", file(t, "x,s\n-.5,.\n-Inf,.e\n", nil))), `f:0 s="." x=f64[-0.5]`, `f:1 s=".e" x=f64[-Inf]`)
}

func TestCSVWarnsOfAStrayWord(t *testing.T) {
	var log strings.Builder
	_, err := openIn(t, op.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, "csv", file(t, "a,b\n1,x\n2,y\nn/a,3\n", nil))
	if got := log.String(); err != nil || strings.Count(got, "mostly numbers") != 1 || !strings.Contains(got, `f line 4 has \"n/a\"`) {
		t.Errorf("the log is %q: %v", got, err)
	}
}

func TestCSVWarnsOfAHeaderThatLooksLikeARow(t *testing.T) {
	for _, c := range []struct {
		content string
		more    params
		warns   bool
	}{
		{"a.jpg,0\nb.jpg,1\n", nil, true},
		{"5.1,3.5,setosa\n4.9,3,setosa\n", nil, true},
		{"a.jpg,0\nb.jpg,1\n", params{"names": []any{"file", "1"}}, false},
		{"land,2023,2024\nx,1,2\n", nil, false},
		{"nan,inf\n1,2\n", nil, false},
	} {
		var log strings.Builder
		_, err := openIn(t, op.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, "csv", file(t, c.content, c.more))
		if err != nil || strings.Contains(log.String(), "has no header") != c.warns {
			t.Errorf("%q: the log is %q: %v", c.content, log.String(), err)
		}
	}
}

func TestCSVDialects(t *testing.T) {
	for content, more := range map[string]params{
		"a;b\nx,y;1\nz,w;2":                  nil,
		"a\tb\nx,y\t1\nz,w\t2":               nil,
		"sep=|\na|b\nx,y|1\nz,w|2":           nil,
		"a, b\n\"x,y\", 1\n\"z,w\", \"2\"":   nil,
		"a;b;\nx,y;1;\n;;\na;b;\nz,w;2":      nil,
		"x,y;1\nz,w;2":                       {"names": []string{"a", "b"}, "delimiter": ";"},
		"The \"title\n\na;b\nx,y;1\nz,w;2\n": {"skip_lines": 2},
	} {
		expect(t, read(t, open(t, "csv", file(t, content, more))), `f:0 a="x,y" b=1`, `f:1 a="z,w" b=2`)
	}
	expect(t, read(t, open(t, "csv", file(t, ",a\n0,x\n1,y\n", nil))), `f:0 a="x" column_0=0`, `f:1 a="y" column_0=1`)
	expect(t, read(t, open(t, "csv", file(t, "a\tb\n\"x\t1\n", params{"quotes": false}))), `f:0 a="\"x" b=1`)

	dir := t.TempDir()
	write(t, dir, "1.csv", "a,b\n1,x\n")
	write(t, dir, "2.tsv", "c\ta\ny\t2.5\n")
	expect(t, read(t, open(t, "csv", params{"path": dir})), `1.csv:0 a=f64[1] b="x" c=null`, `2.tsv:0 a=f64[2.5] b=null c="y"`)
}

func TestCSVNamesTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"Sales 2024\n\na,b,c\n1,2,3\n":    "skip_lines: 2",
		"Sales 2024,\na,b\n1,2\n":         "skip_lines: 1",
		"Sales, 2024\na,b,c\n1,2,3\n":     "skip_lines: 1",
		"a,b\n1,2\n\"3,4\n5,6\n":          "line 3 opens a quote that never closes",
		"a,a\n1,2\n":                      `two columns are named "a"`,
		"PK\x03\x04 and more of a sheet.": "Excel",
	} {
		refused(t, "csv", file(t, content, nil), want)
	}
	expect(t, read(t, open(t, "csv", file(t, "a,b\n1,2\nx,y,z\n\"p\"q,1\n7\n3,4\n", nil))),
		"f:0 a=1 b=2", "f:1 ! f line 3: it has 3 cell(s)", "f:2 ! f line 4: text follows a closing quote", "f:3 ! f line 5", "f:4 a=3 b=4")
}
