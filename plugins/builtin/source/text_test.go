package source_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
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
			"UTF-16": wide("\ufeff"+crlf, false), "UTF-16 BE": wide("\ufeff"+c.clean, true),
			"gzip": string(gzipped(t, c.clean)), "zstd": string(zstded(t, c.clean)), "gzip of UTF-16": string(gzipped(t, wide("\ufeff"+crlf, false))),
		} {
			t.Run(source+"/"+name, func(t *testing.T) { expect(t, read(t, open(t, source, file(t, content, nil))), c.want...) })
		}
	}
}

func TestUTF16WithNoMarkNeedsItsEncoding(t *testing.T) {
	for _, text := range []string{"name\nx\n", "имя\nx", "name"} {
		for encoding, bigEndian := range map[string]bool{"utf-16-le": false, "utf-16-be": true} {
			for _, source := range []string{"lines", "csv", "jsonl"} {
				refused(t, source, file(t, wide(text, bigEndian), nil), "give its `encoding`")
			}
			got := read(t, open(t, "lines", file(t, wide(text, bigEndian), params{"encoding": encoding})))
			expect(t, got[:1], fmt.Sprintf("f:0 text=%q", strings.Fields(text)[0]))
		}
	}
	expect(t, read(t, open(t, "lines", file(t, "a\x00b\n", nil))), `f:0 text="a\x00b"`)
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
		`{"m": {"z": 1, "a": {"b": 1}, "z": 2}, "ids": [1, 2], "boxes": [[1, 2.5], [3, 4]], "chat": [{"role": "user", "text": "hi"}, {"role": "bot"}]}`,
		`{"m": null, "ids": [], "boxes": [], "chat": []}`,
		`{"m": {"a": [1, 2.5]}, "ids": [1, null], "boxes": [[1], [2, 3]], "chat": null}`,
	}
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, rows...))),
		`f:0 boxes=f64[2,2][1 2.5 3 4] chat=({role:"user" text:"hi"} {role:"bot"}) ids=i64[2][1 2] m={z:2 a:{b:1}}`,
		`f:1 boxes=f64[0,0][] chat=() ids=i64[0][] m=null`,
		`f:2 boxes=(f64[1][1] f64[2][2 3]) chat=null ids=(1 null) m={a:(1 f64[2.5])}`)
	expect(t, read(t, open(t, "jsonl", jsonl(t, params{"columns": []any{"m.z", "chat.text"}}, rows...))),
		`f:0 chat=({text:"hi"} {}) m={z:2}`, "f:1 chat=() m=null", "f:2 chat=null m={}")
	refused(t, "jsonl", jsonl(t, params{"columns": "idz"}, rows...), `unknown column "idz"`)
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, `{"a": "x"}`, `{"a": {"b": 1}}`))), `f:0 a="x"`, "f:1 a={b:1}")
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, `{"a": 1, "a.b": 2}`, `{"a": 0.5}`))), `f:0 a.b=2 a=f64[1]`, "f:1 a.b=null a=f64[0.5]")
}

func TestJSONNumbersBesideAnEmptyObject(t *testing.T) {
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, `{"a": [1, {}]}`))), "f:0 a=(1 {})")
}

func TestJSONObjectsMayHaveEndlessKeys(t *testing.T) {
	rows := make([]string, 5000)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"by_id": {"k%d": %d}, "n": 1}`, i, i)
	}
	expect(t, read(t, open(t, "jsonl", jsonl(t, nil, rows...)))[4999:], "f:4999 by_id={k4999:4999} n=1")
}

func TestJSONTypesIgnoreRowOrder(t *testing.T) {
	rows := append(slices.Repeat([]string{`{"a": null, "n": 1}`}, 10000), `{"a": "x", "n": 2, "extra": 5}`, `{"a": 3, "n": 0.5}`)
	forward := read(t, open(t, "jsonl", jsonl(t, nil, rows...)))
	expect(t, forward[9999:], "f:9999 a=null extra=null n=f64[1]", `f:10000 a="x" extra=5 n=f64[2]`, "f:10001 a=3 extra=null n=f64[0.5]")
	slices.Reverse(rows)
	backward := read(t, open(t, "jsonl", jsonl(t, nil, rows...)))
	expect(t, backward[:3], "f:0 a=3 extra=null n=f64[0.5]", `f:1 a="x" extra=5 n=f64[2]`, "f:2 a=null extra=null n=f64[1]")
}

func TestBadJSONFailsOnlyItsRow(t *testing.T) {
	for row, want := range map[string]string{
		`{"a": 1, "b": `:                      "not valid JSON",
		`{"a": 1} {"a": 2}`:                   "not valid JSON",
		`{"a": 1, "b": 1NaN}`:                 "not valid JSON",
		`{"a": 1, "b": "\q"}`:                 "not valid JSON",
		"{\"a\": 1, \"b\": \"\xff\"}":         "not valid UTF-8",
		`[1]`:                                 "not a JSON object",
		`{"a": 9007199254740993}`:             "cannot hold 9007199254740993 exactly",
		`{"a": 123456789012345678901234}`:     "more than 64 bits",
		strings.Repeat(`{"b":`, 100000):       "limit of 100 levels",
		`{"b":` + nested("[", "]", 100) + `}`: "limit of 100 levels",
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

func TestJSONFilesWithOtherFieldsAreRefused(t *testing.T) {
	const first, second = `{"id": 1, "t": "a", "m": {"x": 1}}`, `{"id": 2, "t": "b", "m": null}`
	for layout, files := range map[string][]string{
		"lines":   {first + "\n" + second, `{"id": 3, "t": "c", "m": null, "rare": 1}`},
		"arrays":  {"[" + first + "," + second + "]", "[" + second + `, {"id": 3}]`, `[{"t": "c"}, {"t": "d"}]`, "[]"},
		"objects": {first, second, first},
	} {
		for name, content := range map[string]string{
			"stats.json":     `{"rows": 3}`,
			"a/config.json":  "{\n" + `"id": "set", "rows": 3}`,
			"summary.json":   `{"id": 3, "t": {"longest": 1}, "m": {"x": 3}}`,
			"labels.json":    "[\n\"cat\"\n]",
			"shards.json.gz": string(gzipped(t, `[{"file": "0.json"}, {"file": "1.json"}]`)),
		} {
			t.Run(layout+"/"+name, func(t *testing.T) {
				dir := t.TempDir()
				for i, rows := range files {
					write(t, dir, fmt.Sprint(i, ".json"), rows)
				}
				clean := open(t, "jsonl", params{"path": dir})
				stranger := write(t, dir, name, content)
				refused(t, "jsonl", params{"path": dir}, "`exclude: ")
				refused(t, "jsonl", params{"path": dir}, name)
				excluded := open(t, "jsonl", params{"path": dir, "exclude": name})
				expect(t, read(t, excluded), showAll(read(t, clean))...)
				if excluded.Info().Fingerprint != clean.Info().Fingerprint {
					t.Error("a file that is excluded changes the fingerprint")
				}
				if layout == "lines" && open(t, "jsonl", params{"path": []string{dir, stranger}}).Info().Len <= clean.Info().Len {
					t.Error("a file that is named is not read")
				}
			})
		}
	}
}

func TestJSONObjectsThatShareSomeFields(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.json", `{"id": 1, "x": 1}`)
	write(t, dir, "b.json", `{"id": 2, "y": 2}`)
	refused(t, "jsonl", params{"path": dir}, `it lacks "y"`)
	expect(t, read(t, open(t, "jsonl", params{"path": dir, "columns": []string{"id", "x"}})), "a.json:0 id=1 x=1", "b.json:0 id=2 x=null")

	dir = t.TempDir()
	write(t, dir, "rows.jsonl", `{"n": 1, "t": "a"}`)
	write(t, dir, "stats.json", `{"n": 1}`)
	refused(t, "jsonl", params{"path": dir}, `stats.json: it has other fields than rows.jsonl: it lacks "t"`)
}

func nested(open, closed string, depth int) string {
	return strings.Repeat(open, depth) + strings.Repeat(closed, depth)
}
