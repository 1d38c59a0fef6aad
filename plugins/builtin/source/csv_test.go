package source_test

import (
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func csvRows(t *testing.T, content string, more params) []string {
	t.Helper()
	lines := showAll(read(t, open(t, "csv", file(t, content, more))))
	for i, line := range lines {
		_, lines[i], _ = strings.Cut(line, " ")
	}
	return lines
}

// csvCase is a file, and its rows as expect shows them less their keys, or else words of its refusal.
type csvCase struct {
	content string
	more    params
	rows    []string
	refusal string
}

func runCSV(t *testing.T, cases map[string]csvCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.refusal != "" {
				refused(t, "csv", file(t, c.content, c.more), c.refusal)
				return
			}
			var want []string
			for i, row := range c.rows {
				want = append(want, fmt.Sprint("f:", i, " ", row))
			}
			expect(t, read(t, open(t, "csv", file(t, c.content, c.more))), want...)
		})
	}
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

func TestCSVWordsAmongNumbers(t *testing.T) {
	for _, word := range []string{"NA", "n/a", "N/A", "#N/A", "NULL", "None", "<NA>", `\N`, "#DIV/0!", " NA "} {
		expect(t, read(t, open(t, "csv", file(t, fmt.Sprintf("n,x,s,only\n1,%[1]s,%[1]s,%[1]s\n%[1]s,0.5,b,\n", word), nil))),
			fmt.Sprintf("f:0 n=1 only=%[1]q s=%[1]q x=null", word), `f:1 n=null only="" s="b" x=f64[0.5]`)
	}
	runCSV(t, map[string]csvCase{
		"a mark for no value": {content: "a\n1\n?\n2\n?\n3\n", refusal: `column "a" has numbers, but f line 3 has "?"`},
		"listed in nulls":     {content: "a,s\n1,?\n?,x\n", more: params{"nulls": "?"}, rows: []string{"a=1 s=null", `a=null s="x"`}},
		"slips":               {content: "a\n" + strings.Repeat("1\n", 40) + "l2\nabout 3\n", refusal: "types: {a: string}"},
		"measurements":        {content: "a\n0.5\n1\n2\n<0.1\n>9\n", refusal: `line 5 has "<0.1"`},
		"accountants' signs":  {content: "a\n(2)\n3-\n1\n", refusal: `line 2 has "(2)"`},
		"typed as strings":    {content: "a\n1\n2\nX\n", more: params{"types": params{"a": "string"}}, rows: []string{`a="1"`, `a="2"`, `a="X"`}},
		"tickets":             {content: "a\n1\n2\n3\nA/5\nPC 1\n", rows: []string{`a="1"`, `a="2"`, `a="3"`, `a="A/5"`, `a="PC 1"`}},
		"signs":               {content: "y,tel\n+1,+49\n-1,+1\n", rows: []string{`tel="+49" y=1`, `tel="+1" y=-1`}},
		"near numbers":        {content: "x,s\n-.5,.\n-Inf,.e\n−2,-\n", rows: []string{`s="." x=f64[-0.5]`, `s=".e" x=f64[-Inf]`, `s="-" x=f64[-2]`}},
	})
	dir := t.TempDir()
	write(t, dir, "1.csv", "n\nNA\n")
	write(t, dir, "2.csv", "n\n4\n")
	expect(t, read(t, open(t, "csv", params{"path": dir})), "1.csv:0 n=null", "2.csv:0 n=4")
}

func TestCSVDecimalMarks(t *testing.T) {
	const ambiguous = "give the decimal mark"
	runCSV(t, map[string]csvCase{
		"commas":                {content: "x;s\n1,5;a,b\n-0,25;c\n2;d\n", rows: []string{`s="a,b" x=f64[1.5]`, `s="c" x=f64[-0.25]`, `s="d" x=f64[2]`}},
		"points":                {content: "x;y\n1.5;1.234\n", rows: []string{"x=f64[1.5] y=f64[1.234]"}},
		"shown by another":      {content: "x;y\n1,5;1,234\n", rows: []string{"x=f64[1.5] y=f64[1.234]"}},
		"both separators":       {content: "x;y\n1.234,5;1\u00a0234,5\n", rows: []string{"x=f64[1234.5] y=f64[1234.5]"}},
		"both, with commas":     {content: "x,y\n\"1,234.5\",1.234\n", rows: []string{"x=f64[1234.5] y=f64[1.234]"}},
		"typed":                 {content: "x;y\n1,5;2\n", more: params{"types": params{"x": "float32"}}, rows: []string{"x=f32[1.5] y=2"}},
		"1,234":                 {content: "n;x\n1;7\n2;1,234\n", refusal: `f line 3 has "1,234"; ` + ambiguous},
		"1.234":                 {content: "n;x\n1;1.234\n", refusal: ambiguous},
		"1.234 beside 1,5":      {content: "n;x\n1,5;1.234\n", refusal: `column "x"`},
		"1.234 below 1,5":       {content: "n;x\n1;1,5\n2;1.234\n", refusal: `line 3 has "1.234"`},
		"1.5 below 1,5":         {content: "n;x\n1;1,5\n2;1.5\n", refusal: ambiguous},
		"1,234 in quotes":       {content: "n,x\n1,\"1,234\"\n", refusal: ambiguous},
		"1,234 typed":           {content: "n,x\n1,\"1,234\"\n", more: params{"types": params{"x": "float64"}}, refusal: ambiguous},
		"1,5 among tabs":        {content: "n\tx\n1\t1,5\n", refusal: ambiguous},
		"a point is given":      {content: "x;y\n1,234;1.234\n", more: params{"decimal": "."}, rows: []string{"x=1234 y=f64[1.234]"}},
		"a comma is given":      {content: "x\ty\n1,234\t1.234\n", more: params{"decimal": ","}, rows: []string{"x=f64[1.234] y=1234"}},
		"strings are asked for": {content: "x;y\n1,234;1\n", more: params{"types": params{"x": "string"}}, rows: []string{`x="1,234" y=1`}},
		"lists of labels":       {content: "t\ty\na\t3\nb\t1,5\nc\t1,2,7\n", rows: []string{`t="a" y="3"`, `t="b" y="1,5"`, `t="c" y="1,2,7"`}},
		"dates":                 {content: "d;x\n01.02.2024;1,5\n", rows: []string{`d="01.02.2024" x=f64[1.5]`}},
	})
	dir := t.TempDir()
	write(t, dir, "de.csv", "x;n\n1,5;1\n")
	write(t, dir, "en.csv", "x,n\n2.5,2\n")
	expect(t, read(t, open(t, "csv", params{"path": dir})), "de.csv:0 n=1 x=f64[1.5]", "en.csv:0 n=2 x=f64[2.5]")
}

func TestCSVDialects(t *testing.T) {
	for content, more := range map[string]params{
		"a;b\nx,y;1\nz,w;2":                            nil,
		"a\tb\nx,y\t1\nz,w\t2":                         nil,
		"sep=|\na|b\nx,y|1\nz,w|2":                     nil,
		"sep=;\r\nTitle\r\na;b\r\nx,y;1\r\nz,w;2":      nil,
		"a, b\n\"x,y\", 1\n\"z,w\", \"2\"":             nil,
		"a;b;\nx,y;1;\n;;\na;b;\nz,w;2":                nil,
		"a;b\nx,y;1;\nz,w;2;;":                         nil,
		"Sales 2024\n\na;b\nx,y;1\nz,w;2\n":            nil,
		"Sales, 2024\na;b\nx,y;1\nz,w;2\n":             nil,
		";\nSales;\n;\na;b\nx,y;1\nz,w;2\n;\n;\n":      nil,
		"\"Sales, north\",\na,b\n\"x,y\",1\n\"z,w\",2": nil,
		";Sales;\n;a;b\n;x,y;1\n;z,w;2\n":              nil,
		"# by: me\n# \"x\na\tb\nx,y\t1\nz,w\t2":        nil,
		"x,y;1\nz,w;2":                                 {"names": []string{"a", "b"}, "delimiter": ";"},
		"a;b\nx,y;1\nz,w;2\n":                          {"names": []string{"a", "b"}},
		"p;q\nx,y;1\nz,w;2\n":                          {"names": []string{"a", "b"}, "header": true},
		"\"x,y\";1\n\"z,w\";2":                         {"names": []string{"a", "b"}},
		"The \"title\n\na;b\nx,y;1\nz,w;2\n":           {"skip_lines": 2},
	} {
		t.Run(content, func(t *testing.T) {
			expect(t, read(t, open(t, "csv", file(t, content, more))), `f:0 a="x,y" b=1`, `f:1 a="z,w" b=2`)
		})
	}
	dir := t.TempDir()
	write(t, dir, "1.csv", "a,b\n1,x\n")
	write(t, dir, "2.tsv", "c, d\ta\ny, z\t2.5\n")
	expect(t, read(t, open(t, "csv", params{"path": dir})), `1.csv:0 a=f64[1] b="x" c, d=null`, `2.tsv:0 a=f64[2.5] b=null c, d="y, z"`)
}

func TestCSVFindsItsHeader(t *testing.T) {
	const clips, noHeader = "a.wav|One, two\nb.wav|Three, four\n", "looks like a row and not a header"
	names := params{"names": []string{"path", "text"}}
	barred := maps.Clone(names)
	barred["delimiter"] = "|"
	runCSV(t, map[string]csvCase{
		"two delimiters":       {content: clips, refusal: "ambiguous: both ',' and '|'"},
		"two, with names":      {content: clips, more: names, refusal: "give the `delimiter`"},
		"one is given":         {content: clips, more: barred, rows: []string{`path="a.wav" text="One, two"`, `path="b.wav" text="Three, four"`}},
		"one is well formed":   {content: "a.wav|One, two\nb.wav|Go\n", more: names, rows: []string{`path="a.wav" text="One, two"`, `path="b.wav" text="Go"`}},
		"numbers":              {content: "1,2,3\n4,5,6\n", refusal: noHeader},
		"measurements":         {content: "5.1,3.5,setosa\n4.9,3,setosa\n", refusal: noHeader},
		"one-hot labels":       {content: "a,0,1\nb,1,0\n", refusal: noHeader},
		"file names":           {content: "a.jpg,cat\nb.jpg,dog\n", refusal: noHeader},
		"classes":              {content: "ham\tGo on\nspam\tFree entry\nham\tOk\n", refusal: noHeader},
		"lifetimes":            {content: "Ann,1901,1980\nBob,1910,1999\n", refusal: noHeader},
		"no header is given":   {content: "a,0\n", more: params{"header": false}, rows: []string{`column_0="a" column_1=0`}},
		"a header is given":    {content: "400,410\n1,2\n", more: params{"header": true}, rows: []string{"400=1 410=2"}},
		"years":                {content: "land,2023,2024\nx,1,2\n", rows: []string{`2023=1 2024=2 land="x"`}},
		"a word over numbers":  {content: "id,5\n1,2\n", rows: []string{"5=2 id=1"}},
		"pandas' names":        {content: "0,1\n0.5,1.5\n", rows: []string{"0=f64[0.5] 1=f64[1.5]"}},
		"pandas' index":        {content: ",0\n0,7\n", rows: []string{"0=7 column_0=0"}},
		"an unnamed column":    {content: "a,b,\nx,y,z\np,q,r\n", rows: []string{`a="x" b="y" column_2="z"`, `a="p" b="q" column_2="r"`}},
		"a title over text":    {content: "Towns, north\nname,land,sea\nOslo,NO,yes\n", rows: []string{`land="NO" name="Oslo" sea="yes"`}},
		"settings above":       {content: "Station,Oslo\nKind,daily\n\nday,min,max\n1,2,3\n2,0,1\n", rows: []string{"day=1 max=3 min=2", "day=2 max=1 min=0"}},
		"a summary below":      {content: "t,y\na,pos\n\nclass,n,share\npos,1,1.0\n", rows: []string{`t="a" y="pos"`, "! 3 cell(s)", "! 3 cell(s)"}},
		"lines of verse":       {content: "text\nRed\nBlue;\nSweet\n", rows: []string{`text="Red"`, `text="Blue;"`, `text="Sweet"`}},
		"groups of columns":    {content: "Who,,Size,\na,b,c,d\nx,y,1,2\n", rows: []string{`a="x" b="y" c=1 d=2`}},
		"a title, a bad row":   {content: "Title\na;b\n1;2\n3\n4;5\n", rows: []string{"a=1 b=2", "! f line 4: it has 1 cell(s)", "a=4 b=5"}},
		"wide rows at the end": {content: "a,b\nx,y\np,q,r\ns,t,u\n", rows: []string{`a="x" b="y"`, "! it has 3 cell(s)", "! it has 3 cell(s)"}},
		"a name too few":       {content: "a,b\nx,y,z\np,q,r\n", refusal: "skip_lines: 1"},
		"one column":           {content: "text\nYes, sir\nNo\nA, b, c\n", rows: []string{`text="Yes, sir"`, `text="No"`, `text="A, b, c"`}},
		"one column or two":    {content: "text\nYes, sir\nNo, madam\n", refusal: "may be the header or a title"},
		"one column in quotes": {content: "text\n\"a,b\"\n\"c\nd\"\n", rows: []string{`text="a,b"`, `text="c\nd"`}},
		"a name twice":         {content: "a,a\n1,2\n", refusal: `two columns are named "a"`},
		"a workbook":           {content: "PK\x03\x04 and more of a sheet.", refusal: "Excel"},
		"bad rows": {content: "a,b\n1,2\nx,y,z\n\"p\"q,1\n7\n3,4\n", rows: []string{
			"a=1 b=2", "! f line 3: it has 3 cell(s)", "! f line 4: text follows a closing quote", "! f line 5", "a=3 b=4",
		}},
	})
}

func TestCSVQuotes(t *testing.T) {
	const closedLater = "t\tn\n\"Come\t1\nPlain\t2\nGo\"\t3\n"
	each := []string{`n=1 t="\"Come"`, `n=2 t="Plain"`, `n=3 t="Go\""`}
	runCSV(t, map[string]csvCase{
		"both are well formed": {content: closedLater, refusal: "ambiguous: line 2 opens a quote"},
		"both, with commas":    {content: strings.ReplaceAll(closedLater, "\t", ","), refusal: "ambiguous: line 2 opens a quote"},
		"both, and a bad row":  {content: closedLater + "bad\n", refusal: "ambiguous: line 2 opens a quote"},
		"quotes are text":      {content: closedLater, more: params{"quotes": false}, rows: each},
		"quotes quote":         {content: closedLater, more: params{"quotes": true}, rows: []string{`n=3 t="Come\t1\nPlain\t2\nGo"`}},
		"a later row decides":  {content: closedLater + "\"Hi\"\t4\n\"Yes,\" I said\t5\n", rows: append(each, `n=4 t="\"Hi\""`, `n=5 t="\"Yes,\" I said"`)},
		"never closed":         {content: "t\tn\n\"Come\t1\nPlain\t2", rows: each[:2]},
		"and a bad row":        {content: "t\tn\n\"Come\t1\nPlain\t2\nbad\n", rows: append(each[:2:2], "! f line 4: it has 1 cell(s)")},
		"in the first row":     {content: "\"Yes,\" I said\t1\n", more: params{"header": false}, rows: []string{`column_0="\"Yes,\" I said" column_1=1`}},
		"a quotation":          {content: "t,n\n\"Yes\" I said,1\n", rows: []string{`n=1 t="\"Yes\" I said"`}},
		"the writer quotes":    {content: "n,t\n1,\"a,b\"\n2,\"c\nd,e\"\n", rows: []string{`n=1 t="a,b"`, `n=2 t="c\nd,e"`}},
		"a cell too few":       {content: "a,b,c\n\"x,y\",z\n", rows: []string{"! it has 2 cell(s)"}},
		"one slip":             {content: "n,t\n1,\"a\"\n2,\"b\" c\n", rows: []string{`n=1 t="a"`, "! text follows a closing quote"}},
		"a slip covers rows":   {content: "n,t\n1,\"a,b\"\n2,\"c\n3,d\n4,\"e,f\"\n", refusal: "line 3 opens a quote that joins later rows"},
		"it is one row":        {content: "n,t\n2,\"c\n3,d\n4,\"e\n", more: params{"quotes": true}, rows: []string{"! a quote joins 3 lines into this row"}},
		"one bad row of lines": {content: "n,t\n1,\"a\nb\",c,d\n2,d\n", rows: []string{"! a quote joins 2 lines", `n=2 t="d"`}},
		"cut short":            {content: "a,b\n1,2\n\"3,4\n5,6\n", refusal: "line 3 opens a quote that never closes"},
		"cut short, with tabs": {content: "n\tt\n1\t\"a \"\"b\"\"\"\n2\t\"c", refusal: "line 3 opens a quote that never closes"},
	})
}

func TestCSVQuotesShowLateInACompressedFile(t *testing.T) {
	const rows = 30000
	content := "t\tn\n\"Hi\"\t1\n" + strings.Repeat("a plain sentence\t2\n", rows) + "\"Come\t3\nLast\t4\n"
	for _, packed := range []string{content, string(gzipped(t, content)), string(zstded(t, content)), wide("\ufeff"+content, false)} {
		got := csvRows(t, packed, nil)
		if len(got) != rows+3 || got[0] != `n=1 t="\"Hi\""` || got[rows+1] != `n=3 t="\"Come"` {
			t.Errorf("there are %d rows, from %s to %s", len(got), got[0], got[len(got)-1])
		}
	}
}

// Whatever the cells hold, a table comes back as it was written, or is refused as ambiguous.
func TestCSVIsNeverMisread(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		delimiter := rapid.SampledFrom([]rune(",;\t|")).Draw(rt, "delimiter")
		trail := rapid.SampledFrom([]string{"", string(delimiter)}).Draw(rt, "trail")
		var content strings.Builder
		content.WriteString(rapid.SampledFrom([]string{"", "Title\n", "A title, long\n\n", fmt.Sprintf("Title%c%[1]c\n%[1]c%[1]c\n", delimiter)}).Draw(rt, "title"))
		put := func(cells ...string) {
			var line strings.Builder
			w := csv.NewWriter(&line)
			w.Comma = delimiter
			must(t, w.WriteAll([][]string{cells}))
			content.WriteString(strings.TrimSuffix(line.String(), "\n") + trail + "\n")
		}
		put("a", "n", "z")
		var want []string
		cell := rapid.StringOfN(rapid.SampledFrom([]rune("xy ,;\t|\"\n")), 0, 6, -1)
		for n := range rapid.IntRange(1, 6).Draw(rt, "rows") {
			a, z := cell.Draw(rt, "a"), cell.Draw(rt, "z")
			put(a, fmt.Sprint(n), z)
			want = append(want, fmt.Sprintf("f:%d a=%q n=%[1]d z=%[3]q", n, a, z))
		}
		d, err := openIn(t, op.Env{}, "csv", file(t, content.String(), nil))
		if err != nil && !strings.Contains(err.Error(), "ambiguous") {
			rt.Fatalf("%q: %v", content.String(), err)
		} else if err == nil && !slices.Equal(showAll(read(t, d)), want) {
			rt.Fatalf("%q gives %q", content.String(), showAll(read(t, d)))
		}
	})
}

func TestCSVReadingsShareNoIndexAndNoCache(t *testing.T) {
	p := file(t, "x;y\n1,5;2\n", nil)
	detected := open(t, "csv", p)
	p["decimal"] = "."
	stated := open(t, "csv", p)
	expect(t, read(t, detected), "f:0 x=f64[1.5] y=2")
	expect(t, read(t, stated), `f:0 x="1,5" y=2`)
	if versionOf(t, detected) == versionOf(t, stated) {
		t.Error("a cache would serve one reading for the other")
	}
}

// However the lines of one column are punctuated, none is lost as a title.
func TestCSVOfOneColumnLosesNoRow(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		lines := rapid.SliceOfN(rapid.StringMatching(`[A-Z][a-z]{1,3}([,;]? [a-z]{1,3}){0,2}[,;.]?`), 1, 6).Draw(rt, "lines")
		d, err := openIn(t, op.Env{}, "csv", file(t, "text\n"+strings.Join(lines, "\n"), nil))
		if err != nil && !strings.Contains(err.Error(), "may be the header or a title") {
			rt.Fatal(err)
		} else if err == nil && (len(read(t, d)) != len(lines) || !slices.Equal(d.Info().Schema.Names(), []string{"text"})) {
			rt.Fatalf("it gives %q", showAll(read(t, d)))
		}
	})
}

func TestAnyCSVIsRefusedOrFitsItsSchema(t *testing.T) {
	piece := rapid.SampledFrom([]string{",", ",", ";", "\t", "|", "\n", "\n", "\r", `"`, " ", "a", "b.jpg", "1", "234", ".", "NA", "-", "sep="})
	options := rapid.SampledFrom([]params{
		nil, nil, {"header": false}, {"header": true}, {"names": "a"}, {"names": []string{"a", "b"}}, {"decimal": ","}, {"skip_lines": 1},
	})
	rapid.Check(t, func(rt *rapid.T) {
		content := strings.Join(rapid.SliceOfN(piece, 0, 30).Draw(rt, "pieces"), "")
		d, err := openIn(t, op.Env{}, "csv", file(t, content, options.Draw(rt, "options")))
		if err != nil {
			return
		}
		for _, it := range read(t, d) {
			if it.Err != nil && strings.Contains(it.Err.Error(), "is no ") {
				rt.Fatalf("a cell does not fit the type that was found for it: %v", it.Err)
			}
		}
	})
}
