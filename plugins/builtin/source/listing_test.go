package source_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func zipped(t *testing.T, name string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	_, err := w.Create(name)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

// listingCase is a folder, and either the keys that a source gives for it or, after "! ", words of its refusal.
type listingCase struct {
	name, source, files, path string
	more                      params
	want                      string
}

var listingCases = []listingCase{
	{"other kinds", "webdataset", "a.tar a.parquet a_stats.json a.tar.idx a.tar.md5 x.json.gz Makefile", "", nil, "k"},
	{"upper case", "jsonl", "A.JSONL b.Jsonl.GZ c.jsonl.gzip", "", nil, "A.JSONL:0 b.Jsonl.GZ:0 c.jsonl.gzip:0"},
	{"shard number", "jsonl", "a.jsonl b.jsonl-00001-of-00002", "", nil, "a.jsonl:0 b.jsonl-00001-of-00002:0"},
	{"lz4", "jsonl", "a.jsonl b.jsonl.LZ4", "", nil, `! b.jsonl.LZ4 is packed as .LZ4, which this source cannot read; unpack it, or pass over it with ` + "`exclude: \"b.jsonl.LZ4\"`"},
	{"brotli by a glob", "lines", "a.txt b.txt.br", "/*", nil, "! is packed as .br"},
	{"a language", "lines", "a.txt b.br", "/*", nil, "a.txt:0 b.br:0"},
	{"a tar of it", "lines", "a.txt b.txt.tar.gz", "", nil, "! is packed as .tar.gz"},
	{"excluded", "jsonl", "a.jsonl b.jsonl.LZ4 raw/c.jsonl x/raw/d.jsonl", "", params{"exclude": []string{"*.lz4", "./raw"}}, "a.jsonl:0 x/raw/d.jsonl:0"},
	{"pieces", "webdataset", "a.tar b.tar.aa b.tar.ab", "", nil, "! piece of a file"},
	{"a download", "jsonl", "a.jsonl b.jsonl.gz.part", "", nil, "! unfinished download"},
	{"a named piece", "jsonl", "a.jsonl a.jsonl.1", "/a.*", nil, "a.jsonl:0 a.jsonl.1:0"},
	{"twins", "jsonl", "a.jsonl a.jsonl.gz", "", nil, "! a.jsonl.gz seems to hold the same samples as a.jsonl"},
	{"only a compressor", "jsonl", "a.jsonl b.gz", "", nil, "! b.gz has no extension"},
	{"a bare part", "lines", "a.txt part-00001", "", nil, "! part-00001 has no extension"},
	{"a zip of more", "jsonl", "a.jsonl b.jsonl=in.zip", "", nil, "! in.zip is an archive that holds b.jsonl"},
	{"a zip of the same", "jsonl", "a.jsonl a.jsonl=in.zip p.png=pictures.zip", "", nil, "a.jsonl:0"},
	{"state.json as data", "jsonl", "state.json town.json dataset_info.json README.md", "", nil, "state.json:0 town.json:0"},
	{"state.json aside", "webdataset", "a.tar state.json config.json _SUCCESS", "/*", nil, "k"},
	{"underscores in text", "jsonl", "_a.jsonl _temporary/0/b.jsonl", "", nil, "_a.jsonl:0"},
	{"underscores", "parquet", "a.parquet _b.parquet _staging/a.parquet _temporary/0/a.parquet .x/a.parquet", "", nil, "a.parquet"},
	{"underscores by a glob", "parquet", "a.parquet _staging/a.parquet", "/**/*.parquet", nil, "a.parquet"},
	{"underscores asked for", "parquet", "a.parquet x/_staging/a.parquet", "/*/_staging/*", nil, "x/_staging/a.parquet"},
	{"an underscore above", "parquet", "_staging/a.parquet", "/_staging", nil, "a.parquet"},
	{"a partition's underscore", "parquet", "_day=1/a.parquet", "", nil, "_day=1/a.parquet"},
	{"a codec's name", "parquet", "a.parquet.gzip b.snappy.parquet c.parquet.snappy", "", nil, "a.parquet.gzip b.snappy.parquet c.parquet.snappy"},
	{"no extension", "parquet", "a.parquet 000000_0", "", nil, "! 000000_0 is of the kind that this source reads"},
	{"delta", "parquet", "a.parquet _delta_log/0.json", "", nil, "! table of Delta Lake"},
	{"delta below", "parquet", "a.parquet t/a.parquet t/_delta_log/0.json", "", nil, "! /t is a table of Delta Lake"},
	{"delta excluded", "parquet", "a.parquet t/a.parquet t/_delta_log/0.json", "", params{"exclude": "t"}, "a.parquet"},
	{"delta's log excluded", "parquet", "a.parquet _delta_log/0.json", "", params{"exclude": "_delta_log"}, "! Delta Lake"},
	{"delta by a glob", "parquet", "a.parquet _delta_log/0.json", "/*.parquet", nil, "! Delta Lake"},
	{"delta's partition", "parquet", "y=1/m=2/a.parquet _delta_log/0.json", "/y=1/m=2", nil, "! Delta Lake"},
	{"delta's live files", "parquet", "a.parquet b.parquet _delta_log/0.json", "/b.parquet", nil, "b.parquet"},
	{"hudi", "parquet", "2024/01/a.parquet .hoodie/hoodie.properties", "/2024/*", nil, "! Hudi"},
	{"iceberg", "parquet", "data/a.parquet metadata/v1.metadata.json", "", nil, "! Iceberg"},
	{"iceberg's data", "parquet", "data/k=1/a.parquet metadata/00001-5a3f.metadata.json", "/data/k=1/*.parquet", nil, "! Iceberg"},
	{"other metadata", "parquet", "data/a.parquet metadata/train.metadata.json", "/data", nil, "a.parquet"},
	{"jfif", "image_folder", "a/1.jpg a/2.JFIF a/1.xml a/1.jpg.json a/NOTES", "", nil, "a/1.jpg a/2.JFIF"},
	{"heic", "image_folder", "a/1.jpg a/2.HEIC a/3.avif", "", nil, "! a/2.HEIC is an image in a format that image.decode cannot read"},
	{"heic excluded", "image_folder", "a/1.jpg a/2.HEIC a/3.avif", "", params{"exclude": "*.{heic,jxl}"}, "a/1.jpg a/3.avif"},
	{"heic asked for", "image_folder", "a/1.jpg a/2.HEIC", "", params{"extensions": "heic"}, "a/2.HEIC"},
	{"a scraped image", "image_folder", "a/1.jpg a/2.jpg?w=200", "", nil, "! lacks an extension"},
	{"a packed image", "image_folder", "a/1.jpg a/2.png.gz", "", nil, "! is packed as .gz"},
	{"loose images", "image_folder", "a/1.jpg 2.jpg", "", nil, "! beside its class folders, such as 2.jpg"},
	{"loose images excluded", "image_folder", "a/1.jpg 2.jpg", "", params{"exclude": "./*.jpg"}, "a/1.jpg"},
	{"splits", "image_folder", "Train/a/1.jpg val2017/1.jpg", "", nil, "! named as splits"},
	{"one split", "image_folder", "train/a/1.jpg", "", nil, "! named as splits"},
	{"splits with a prefix", "image_folder", "seg_train/a/1.jpg seg_test/b/1.jpg", "", nil, "! named as splits"},
	{"splits and more", "image_folder", "train/a/1.jpg test/a/1.jpg unlabelled/1.jpg", "", nil, "! named as splits"},
	{"splits as classes", "image_folder", "train/1.jpg test/1.jpg", "", params{"classes": []string{"train", "test"}}, "test/1.jpg train/1.jpg"},
	{"a vehicle", "image_folder", "bus/1.jpg train/1.jpg", "", nil, "bus/1.jpg train/1.jpg"},
	{"trains", "image_folder", "steam_train/1.jpg toy_train/1.jpg", "", nil, "steam_train/1.jpg toy_train/1.jpg"},
	{"metadata", "image_folder", "x/1.jpg x/metadata.jsonl y/1.jpg y/metadata.jsonl", "", nil, "x/1.jpg y/1.jpg"},
	{"files", "files", "a.txt b/c.txt d/c.txt", "", params{"exclude": "b/*.txt"}, "a.txt d/c.txt"},
}

// contents makes each of the case's files one that its source can read. "a=b.zip" is an archive that holds a.
func (c listingCase) contents(t *testing.T) map[string][]byte {
	content := map[string][]byte{
		"jsonl": []byte(`{"a": 1}`), "lines": []byte("a"), "files": {1}, "image_folder": []byte("\xff\xd8\xff\xe0"),
		"parquet": smallParquet(t), "webdataset": shard(t, tar.FormatPAX, "k.cls=1"),
	}[c.source]
	files := map[string][]byte{}
	for name := range strings.FieldsSeq(c.files) {
		member, archive, _ := strings.Cut(name, "=")
		switch base := filepath.Base(name); {
		case strings.HasSuffix(name, ".zip"):
			files[archive] = zipped(t, member)
		case base == "Makefile" || base == "NOTES":
			files[name] = []byte("words")
		case base == "metadata.jsonl":
			files[name] = []byte(`{"file_name": "1.jpg"}`)
		default:
			files[name] = content
		}
	}
	return files
}

func (c listingCase) check(t *testing.T, root string) {
	p := params{"path": root + c.path}
	maps.Copy(p, c.more)
	if words, ok := strings.CutPrefix(c.want, "! "); ok {
		refused(t, c.source, p, words)
		return
	}
	var keys []string
	for _, it := range read(t, open(t, c.source, p), "none") {
		must(t, it.Err)
		if c.source == "parquet" {
			it.Key, _, _ = strings.Cut(it.Key, ":")
		}
		keys = append(keys, it.Key)
	}
	if got := strings.Join(slices.Compact(keys), " "); got != c.want {
		t.Errorf("got %s, want %s", got, c.want)
	}
}

func TestEveryFileIsAccountedFor(t *testing.T) {
	for _, c := range listingCases {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			for name, content := range c.contents(t) {
				write(t, dir, name, content)
			}
			c.check(t, dir)
		})
	}
}

// accountForObjects runs the same cases in a bucket.
func accountForObjects(t *testing.T, put func(key string, content []byte)) {
	for _, c := range listingCases {
		t.Run(c.name, func(t *testing.T) {
			folder := "listing/" + strings.ReplaceAll(c.name, " ", "-")
			for name, content := range c.contents(t) {
				put(folder+"/"+name, content)
			}
			c.check(t, "s3://data/"+folder)
		})
	}
	t.Run("siblings", func(t *testing.T) {
		for _, name := range []string{"train/a/1.jpg", "train/b/1.jpg", "val/b/1.jpg"} {
			put("siblings/"+name, []byte{1})
		}
		env := op.Env{Notes: &op.Notes{}}
		_, err := openIn(t, env, "image_folder", params{"path": "s3://data/siblings/train"})
		must(t, err)
		if _, err = openIn(t, env, "image_folder", params{"path": "s3://data/siblings/val/"}); err == nil || !strings.Contains(err.Error(), "`classes`") {
			t.Errorf("val gives the error %v", err)
		}
	})
}

func TestExcludeIsWrittenAsAPathIs(t *testing.T) {
	dir := folder(t, "data/a.txt", "data/b/a.txt")
	for _, pattern := range []string{"b", "b/", "b/a.txt", "/b", "data/b/a.txt", "./data/b", dir + "/data/b/*"} {
		d, err := openIn(t, op.Env{Dir: dir}, "files", params{"path": "data", "exclude": []string{pattern, "data"}})
		must(t, err)
		expect(t, read(t, d, "none"), "a.txt")
	}
}

func TestAShardWhoseMembersAreAllPassedOverIsRefused(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "0.tar", shard(t, tar.FormatPAX, "README=words", "a.cls=1"))
	write(t, dir, "1.tar", shard(t, tar.FormatPAX))
	expect(t, read(t, open(t, "webdataset", params{"path": dir})), "a cls=1")
	write(t, dir, "2.tar", shard(t, tar.FormatPAX, "home/.cache/b.cls=1"))
	refused(t, "webdataset", params{"path": dir}, "home/.cache/b.cls")
}
