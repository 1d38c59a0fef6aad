//go:build cgo && linux

package media

import (
	"bytes"
	"context"
	"encoding/binary"
	"os"
	"slices"
)

// crafted are files of kinds that the ffmpeg program does not write.
var crafted = map[string]func() []byte{"h264-two-headers.mp4": twoHeaders, "h264-stripped.mkv": strippedPackets}

func indexed(name string) ([]byte, *Table) {
	data := must(os.ReadFile(inScratch(name)))
	return data, must(Index(context.Background(), Input{Data: data}))
}

func words(numbers ...uint32) []byte { return must(binary.Append(nil, binary.BigEndian, numbers)) }

func boxBody(mp4 []byte, name string) []byte {
	return after(mp4, name, 0)[:binary.BigEndian.Uint32(after(mp4, name, -8))-8]
}

// withSampleBox replaces a box of the sample table, in a file that ends with its header.
func withSampleBox(mp4 []byte, name string, body []byte) []byte {
	start, old := len(mp4)-len(after(mp4, name, 0)), len(boxBody(mp4, name))
	mp4 = slices.Concat(mp4[:start], body, mp4[start+old:])
	for _, box := range []string{"moov", "trak", "mdia", "minf", "stbl", name} {
		size := after(mp4, box, -8)
		binary.BigEndian.PutUint32(size, binary.BigEndian.Uint32(size)+uint32(len(body)-old))
	}
	return mp4
}

// twoHeaders gives the second half of a file a sample description of its own, as editors do when they join clips.
func twoHeaders() []byte {
	const half = 60
	data, table := indexed("raw-joined.mp4")
	second, _ := indexed("h264-coarse.mp4")
	data = withSampleBox(data, "stsd", slices.Concat(words(0, 2), boxBody(data, "stsd")[8:], boxBody(second, "stsd")[8:]))
	data = withSampleBox(data, "stsc", words(0, 2, 1, half, 1, 2, half, 2))
	return withSampleBox(data, "stco", words(0, 2, uint32(table.Packets[0].Offset), uint32(table.Packets[half].Offset)))
}

func element(id string, parts ...[]byte) []byte {
	body := bytes.Join(parts, nil)
	return slices.Concat([]byte(id), binary.BigEndian.AppendUint64(nil, 1<<56|uint64(len(body))), body)
}

// strippedPackets leaves out the two bytes that all packets start with, as old versions of mkvmerge do.
func strippedPackets() []byte {
	data, table := indexed("h264.mp4")
	cluster := element("\xe7", words(0))
	for i, p := range table.Packets {
		head := binary.BigEndian.AppendUint16([]byte{0x81}, uint16(40*p.Order))
		flags := []byte{0}
		if slices.Contains(table.Keys, int32(i)) {
			flags[0] = 0x80
		}
		cluster = append(cluster, element("\xa3", head, flags, data[p.Offset:][2:p.Size])...)
	}
	stripping := element("\x6d\x80", element("\x62\x40", element("\x50\x34", element("\x42\x54", words(3)), element("\x42\x55", []byte{0, 0}))))
	track := element("\xae", element("\xd7", words(1)), element("\x83", words(1)), element("\x86", []byte("V_MPEG4/ISO/AVC")),
		element("\x63\xa2", []byte(table.headerAt(0))), element("\xe0", element("\xb0", words(64)), element("\xba", words(48))), stripping)
	return append(element("\x1a\x45\xdf\xa3", element("\x42\x82", []byte("matroska"))),
		element("\x18\x53\x80\x67", element("\x15\x49\xa9\x66"), element("\x16\x54\xae\x6b", track), element("\x1f\x43\xb6\x75", cluster))...)
}
