package source_test

import (
	"archive/tar"
	"bytes"
	"slices"
	"strings"
	"testing"
)

// shard makes a tar of members written as "name=content".
func shard(t testing.TB, format tar.Format, members ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, member := range members {
		name, content, _ := strings.Cut(member, "=")
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Format: format}))
		_, err := w.Write([]byte(content))
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func TestWebDatasetGroupsMembers(t *testing.T) {
	large := strings.Repeat("p", 40000)
	content := shard(t, tar.FormatPAX, "v1.0/", "v1.0/a.jpg="+large, "v1.0/a.seg.png=m", "README=no", "0001.cls=7\n", "._0001.jpg=junk",
		"__MACOSX/0001.txt=junk", "0001.JPG=j", "0001.txt=é", "0002.cls=cat", "0003.txt=")
	want := []string{`v1.0/a jpg=b"` + large + `" seg.png=b"m"`, `0001 cls=7 jpg=b"j" txt="é"`, "0002 ! member 0002.cls", `0003 txt=""`}
	expect(t, read(t, open(t, "webdataset", file(t, content, nil))), want...)
	expect(t, read(t, open(t, "webdataset", file(t, gzipped(t, content), nil))), want...)
	expect(t, read(t, open(t, "webdataset", file(t, slices.Concat(content, make([]byte, 4096), content), nil))), slices.Concat(want, want)...)
	expect(t, read(t, open(t, "webdataset", file(t, content, params{"decode": false})), "cls"), "v1.0/a", `0001 cls=b"7\n"`, `0002 cls=b"cat"`, "0003")
}

func TestWebDatasetNames(t *testing.T) {
	long := strings.Repeat("d", 90) + "/" + strings.Repeat("n", 55)
	for format, keys := range map[tar.Format][]string{
		tar.FormatUSTAR: {long, "b"}, tar.FormatGNU: {long, strings.Repeat("n", 146), "猫"}, tar.FormatPAX: {long, strings.Repeat("n", 146), "猫"},
	} {
		var members, want []string
		for _, key := range keys {
			members, want = append(members, key+".cls=1", key+".jpg=x"), append(want, key+` cls=1 jpg=b"x"`)
		}
		expect(t, read(t, open(t, "webdataset", file(t, shard(t, format, members...), nil))), want...)
	}
}

func TestWebDatasetRefusesBrokenShards(t *testing.T) {
	refused(t, "webdataset", file(t, shard(t, tar.FormatGNU, "a.jpg=1", "b.jpg=2", "a.cls=1", "b.cls=2"), nil), "unsorted")
	refused(t, "webdataset", file(t, shard(t, tar.FormatGNU, "a.jpg=1", "a.jpg=2"), nil), "two members")
	refused(t, "webdataset", file(t, strings.Repeat("text ", 500), nil), "not a tar file")
	whole := shard(t, tar.FormatPAX, "a.jpg="+strings.Repeat("x", 9000), "é.cls=1", "é.jpg=2")
	for size := 0; size < len(whole)-512; size += 256 {
		refused(t, "webdataset", file(t, whole[:size], nil), "cut short")
	}
}
