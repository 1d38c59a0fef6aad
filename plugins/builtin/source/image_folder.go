package source

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
)

var imageFiles = &folderKind{
	field:     "image",
	decodable: strings.Fields("jpg jpeg png ppm bmp pgm tif tiff webp gif jfif jfi jif jpe pjpeg pjp mpo apng pbm pnm avif avifs btf tf8"),
	others: strings.Fields("heic heics heif hif jxl jxr jp2 j2c j2k jpc jpf jpx dib ico icns tga pcx psd dds qoi sgi ras xbm xpm " +
		"pam pfm exr hdr svg dcm dicom fits dng arw cr2 cr3 nef orf raf rw2"),
	refusal: "is an image in a format that image.decode cannot read; convert it to JPEG or PNG",
	looks:   looksLikeImage,
}

func imageFolder() op.Source {
	return imageFiles.describe("Reads images from one folder a class. Labels and order are those of torchvision's ImageFolder. " +
		"A metadata.csv, .jsonl or .parquet with the column file_name adds its other columns, as in Hugging Face's imagefolder.")
}

func looksLikeImage(head []byte) bool {
	has := func(at int, magic string) bool { return len(head) > at && bytes.HasPrefix(head[at:], []byte(magic)) }
	return strings.HasPrefix(http.DetectContentType(head), "image/") ||
		has(0, "II*\x00") || has(0, "MM\x00*") || has(0, "II+\x00") || has(0, "MM\x00+") ||
		has(4, "ftypavi") || has(4, "ftyphei") || has(4, "ftypmif1")
}
