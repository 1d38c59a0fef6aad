package source_test

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/cedar-engine/cedar-engine/core/op"
)

func framed(records ...[]byte) (out []byte) {
	checked := func(data []byte) []byte {
		crc := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
		return binary.LittleEndian.AppendUint32(slices.Clone(data), (crc>>15|crc<<17)+0xa282ead8)
	}
	for _, r := range records {
		out = slices.Concat(out, checked(binary.LittleEndian.AppendUint64(nil, uint64(len(r)))), checked(r))
	}
	return out
}

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

// example encodes a tf.train.Example, with integers unpacked, as some writers leave them.
func example(features map[string]any) []byte {
	var entries []byte
	for name, values := range features {
		var list, feature []byte
		switch values := values.(type) {
		case []string:
			for _, s := range values {
				list = append(list, message(1, []byte(s))...)
			}
			feature = message(1, list)
		case []float32:
			for _, x := range values {
				list = binary.LittleEndian.AppendUint32(list, math.Float32bits(x))
			}
			feature = message(2, message(1, list))
		case []int64:
			for _, n := range values {
				list = protowire.AppendVarint(protowire.AppendTag(list, 1, protowire.VarintType), uint64(n))
			}
			feature = message(3, list)
		}
		entries = append(entries, message(1, message(1, []byte(name)), message(2, feature))...)
	}
	return message(1, entries)
}

func twoExamples() []byte {
	return framed(
		example(params{"image/encoded": []string{"jpeg"}, "label": []int64{-1}, "x": []float32{0.5}, "tags": []string{"a", "b"}}),
		example(params{"image/encoded": []string{""}, "label": []int64{1 << 60}, "x": []float32{1, 2}}))
}

func TestTFRecord(t *testing.T) {
	content := twoExamples()
	want := []string{`f:0 image/encoded=b"jpeg" label=-1 tags=(b"a" b"b") x=f32[1][0.5]`, `f:1 image/encoded=b"" label=1152921504606846976 tags=null x=f32[2][1 2]`}
	expect(t, read(t, open(t, "tfrecord", file(t, content, nil))), want...)
	expect(t, read(t, open(t, "tfrecord", file(t, gzipped(t, content), nil))), want...)

	odd := slices.Concat(content, framed(example(params{"label": []string{"cat"}}), []byte("no protobuf")))
	expect(t, read(t, open(t, "tfrecord", file(t, odd, nil)))[2:], `f:2 ! f record 2: feature "label" is a bytes_list here`, "f:3 ! raw: true")
	expect(t, read(t, open(t, "tfrecord", file(t, odd, params{"raw": true})))[3:], `f:3 data=b"no protobuf"`)

	likeGzip := read(t, open(t, "tfrecord", file(t, framed(make([]byte, 0x088b1f)), params{"raw": true})))
	if len(likeGzip[0].Get("data").Data) != 0x088b1f {
		t.Error("a length that looks like gzip is misread")
	}
}

func TestTFRecordChecksums(t *testing.T) {
	content := twoExamples()
	refused(t, "tfrecord", file(t, content[:len(content)-1], nil), "cut short in record 1")
	content[20] ^= 1
	expect(t, read(t, open(t, "tfrecord", file(t, content, nil)), "nothing"), "f:0 ! f record 0: its checksum is wrong", "f:1")
	content[0] ^= 1
	refused(t, "tfrecord", file(t, content, nil), "damaged length")
}

func npy(header, data string) string {
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + data
}

func TestTokens(t *testing.T) {
	const raw = "\x1f\x8b\x08\x00\xff\xff\x03\x00\x04\x00"
	expect(t, read(t, open(t, "tokens", file(t, raw, params{"length": 2, "dtype": "uint16"}))),
		"f:0 tokens=i64[2][35615 8]", "f:1 tokens=i64[2][65535 3]")
	expect(t, read(t, open(t, "tokens", file(t, "#"+raw, params{"length": 3, "stride": 2, "dtype": "int16", "offset": 1}))),
		"f:0 tokens=i64[3][-29921 8 -1]", "f:1 tokens=i64[3][-1 3 4]")
	const header = "{'descr': '<u2', 'fortran_order': False, 'shape': (5,), }"
	packed := params{"path": write(t, t.TempDir(), "t.npy.gz", gzipped(t, npy(header, raw))), "length": 5}
	expect(t, read(t, open(t, "tokens", packed)), "t.npy.gz:0 tokens=i64[5][35615 8 65535 3 4]")

	refused(t, "tokens", file(t, raw, params{"length": 2}), "give its tokens' `dtype`")
	refused(t, "tokens", file(t, raw, params{"length": 2, "dtype": "int32"}), "no whole number of int32")
	refused(t, "tokens", file(t, npy(header, raw[:8]), params{"length": 2}), "cut short")
	refused(t, "tokens", file(t, npy(strings.Replace(header, "<u2", "<f2", 1), raw), params{"length": 2}), "little-endian integers")
}

func TestTokenFilesShorterThanAWindow(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a.bin", "abc")
	p := params{"path": dir, "length": 8, "dtype": "uint8"}
	refused(t, "tokens", p, "a.bin has 3 tokens, too few for one window of `length` 8")
	write(t, dir, "b.bin", "abcde")
	refused(t, "tokens", p, "2 of 2 files give no sample, since no window spans two files: "+dir+"/b.bin has 5 tokens")
	write(t, dir, "c.bin", "abcdefgh")
	write(t, dir, "empty.bin", "")
	refused(t, "tokens", p, "2 of 4 files")
	p["skip_short"] = true
	expect(t, read(t, open(t, "tokens", p), "none"), "c.bin:0")
	refused(t, "tokens", file(t, "abc", params{"length": 1, "dtype": "uint8", "offset": 9}), "3 bytes, fewer than the `offset` of 9")
}

const annotations = `{"annotations": [
	{"id": 5, "image_id": 9, "category_id": 3, "bbox": [1, 0, 2, 2], "area": 3.5, "segmentation": [[1, 0, 3, 0, 3, 2, 1, 2]]},
	{"id": 4, "image_id": "9", "category_id": 1.0, "bbox": [0, 0, 1, 2], "iscrowd": true, "segmentation": {"size": [2, 3], "counts": [1, 2, 3]}}],
 "info": {"year": 2017}, "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}],
 "images": [{"id": 9, "file_name": "a.jpg", "height": 2, "width": 3}, {"id": 2, "file_name": "sub\\b.jpg", "height": 1, "width": 1}]}`

func TestCOCO(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "val2017/a.jpg", "A")
	write(t, dir, "val2017/sub/b.jpg", "B")
	path := write(t, dir, "annotations/instances_val2017.json.zst", zstded(t, annotations))
	d := open(t, "coco", params{"path": path, "masks": true})
	expect(t, read(t, d),
		`sub\b.jpg area=f32[0][] boxes=f32[0,4][] ids=i64[0][] image=b"B" image_id=2 iscrowd=i64[0][] labels=i64[0][] masks=u8[0,1,1][]`,
		`a.jpg area=f32[2][3.5 2] boxes=f32[2,4][1 0 3 2 0 0 1 2] ids=i64[2][5 4] image=b"A" image_id=9 iscrowd=i64[2][0 1] labels=i64[2][3 1]`+
			" masks=u8[2,2,3][0 1 1 0 1 1 0 1 0 1 0 0]")
	if got := d.Info().Classes; !slices.Equal(got, []string{"N/A", "cat", "N/A", "dog"}) {
		t.Errorf("the classes are %q", got)
	}
	before, err := d.(op.Versioned).Version(t.Context(), 1)
	write(t, dir, "val2017/a.jpg", "other")
	if after, _ := d.(op.Versioned).Version(t.Context(), 1); err != nil || after == before {
		t.Errorf("a changed image goes unnoticed: %v", err)
	}

	changed := func(old, now string) params {
		return file(t, strings.Replace(annotations, old, now, 1), params{"images": dir + "/val2017", "masks": true})
	}
	expect(t, read(t, open(t, "coco", changed("[1, 2, 3]", "[1, 2, 4]")))[1:], "a.jpg ! annotation 4: its run lengths")
	expect(t, read(t, open(t, "coco", changed(`"a.jpg"`, `"../../a.jpg"`)))[1:], "../../a.jpg ! outside the folders")
	expect(t, read(t, open(t, "coco", changed(`"category_id": 3`, `"category_id": "dog"`)))[1:], `a.jpg ! "dog", which is not in`)
	absent := read(t, open(t, "coco", changed(`"a.jpg"`, `"absent.jpg"`)))[1:]
	if expect(t, absent, `absent.jpg ! there is no image "absent.jpg"`); op.IsTransient(absent[0].Err) || op.IsFatal(absent[0].Err) {
		t.Error("on_error cannot skip a missing image")
	}
	same := showAll(read(t, open(t, "coco", changed("", ""))))
	for _, p := range []params{
		changed("[1, 0, 2, 2]", `["1", "0", "2.0", "2"]`), changed(`"height": 2`, `"height": "2"`), changed(`"id": 9`, `"id": 9e0`),
		changed(`2017`, `[NaN, -Infinity, -1, "\" NaN"]`), changed(`"iscrowd": true`, `"iscrowd": 1, "area": NaN`),
		changed("[[1, 0, 3,", `[["1", "0", 3,`), changed("[[1, 0, 3, 0, 3, 2, 1, 2]]", "[1, 0, 3, 0, 3, 2, 1, 2]"),
		changed(annotations, wide("\ufeff"+annotations, false)), changed(annotations, "\ufeff"+annotations),
	} {
		expect(t, read(t, open(t, "coco", p)), same...)
	}
	expect(t, read(t, open(t, "coco", changed("[1, 0, 2, 2]", "[1, NaN, 2, 2]")))[1:], "a.jpg ! annotation 5 has no bbox of four numbers")
	expect(t, read(t, open(t, "coco", changed("[[1, 0,", "[[1, NaN,")))[1:], "a.jpg ! annotation 5: its segmentation")
	write(t, dir, "val2017/\u00e9.jpg", "accent")
	expect(t, read(t, open(t, "coco", changed(`"a.jpg"`, `"e\u0301.jpg"`)), "image")[1:], "e\u0301.jpg image=b\"accent\"")
	latin := changed(`"cat"`, "\"caf\xe9\"")
	refused(t, "coco", latin, "give its `encoding`")
	if latin["encoding"] = "cp1252"; open(t, "coco", latin).Info().Classes[1] != "café" {
		t.Error("`encoding` is not applied")
	}
	expect(t, read(t, open(t, "coco", changed(`"image_id": 9`, `"image_id": 8`)), "ids")[1:], "a.jpg ids=i64[1][4]")
	refused(t, "coco", file(t, annotations[:200], nil), "cut short")
	refused(t, "coco", file(t, annotations, nil), "give the folder as `images`")
}
