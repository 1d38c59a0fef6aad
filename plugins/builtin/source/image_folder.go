package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

const imageField, labelField = "image", "label"

var (
	decodableImages = strings.Fields("jpg jpeg png ppm bmp pgm tif tiff webp gif jfif jfi jif jpe pjpeg pjp mpo apng pbm pnm")
	// otherImages are of the source's own kind, but image.decode cannot read them.
	otherImages = strings.Fields("avif avifs heic heics heif hif jxl jxr jp2 j2c j2k jpc jpf jpx dib ico icns tga pcx psd dds qoi sgi ras xbm xpm " +
		"pam pfm exr hdr svg dcm dicom fits dng arw cr2 cr3 nef orf raf rw2")
)

func imageFolder() op.Source {
	spec := op.Spec{
		Name: "image_folder", Kind: op.Reader, Opaque: true,
		Doc: "Reads images from one folder a class. Labels and order are those of torchvision's ImageFolder. " +
			"A metadata.csv, .jsonl or .parquet with the column file_name adds its other columns, as in Hugging Face's imagefolder.",
		Params: []op.Param{
			{Name: "path", Type: op.Path, Required: true, Doc: "The folder or URL that holds the class folders or the metadata file, or a glob below it."},
			{
				Name: "extensions", Type: op.Strings,
				Doc: "Read only files with one of these extensions, in any case. By default all images are read, and one that image.decode cannot read is refused.",
			},
			{Name: "allow_empty", Type: op.Bool, Default: false, Doc: "Give a label to a class folder with no images, rather than fail."},
			classes.Param("The classes' names, in the order of their labels. Some may have no folder. By default, the folders' names in sorted order."),
		},
		// A metadata file may give the label, of any type, or leave the images without one.
		Writes: []op.Port{{Field: imageField, Type: record.Type{Kind: record.Bytes}}, {Field: labelField}},
	}
	return op.Source{Spec: spec, Open: openImageFolder}
}

// imageDataset is a folder of images, with or without metadata.
type imageDataset interface {
	op.Dataset
	classes.FromFolder
}

var imageListings find.SharedListings[[]string]

func openImageFolder(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
	given, err := classes.Given(p)
	if err != nil {
		return nil, err
	}
	key := find.ListingKey(env.Dir, []string{p.String("path")}, p.Strings("exclude"), p.Strings("extensions"))
	listing, tables, err := imageListings.Get(ctx, key, func() (*storage.Listing, []string, error) { return listImages(ctx, p, env) })
	if err != nil {
		return nil, err
	}
	images, err := openWholeFiles(ctx, listing, imageField)
	if err != nil {
		return nil, err
	}
	folders := surveyFolders(listing, given, p.Bool("allow_empty"))
	table, err := openMetadata(ctx, listing, tables, p.Strings("extensions"), env)
	if err != nil {
		return nil, err
	}
	var d imageDataset
	if table == nil {
		d, err = newLabelledFiles(images, folders, tables)
	} else if d, err = newDescribedFiles(images, folders, table); err != nil {
		err = errors.Join(err, table.Close())
	}
	if err != nil {
		return nil, err
	}
	if folder, ok := d.ClassFolder(); ok {
		if err := classes.CheckSiblings(ctx, env.Notes, d.Info().Classes, folder); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

// listImages also returns the locations of the metadata files, in sorted order.
func listImages(ctx context.Context, p op.Params, env op.Env) (listing *storage.Listing, tables []string, err error) {
	extensions := p.Strings("extensions")
	census := &find.Census{Kind: find.Kind{Extensions: decodableImages, Looks: looksLikeImage}}
	listing, err = find.Files(ctx, []string{p.String("path")}, p.Strings("exclude"), env, func(e storage.Entry) bool {
		switch {
		case e.IsFolder:
			return true
		case isMetadata(e.Name):
			tables = append(tables, e.Location())
			return false
		case len(extensions) > 0:
			return find.HasExtension(e.Name, extensions)
		case census.Admit(e):
			return true
		case find.HasExtension(e.Name, otherImages):
			census.Refuse(e.Location(), "is an image in a format that image.decode cannot read; "+
				"convert it to JPEG or PNG, list its extension in `extensions` to decode it yourself")
		}
		return false
	})
	if err = census.Verdict(ctx, listing, err); err != nil {
		return nil, nil, err
	}
	if listing.Len() == 0 {
		if len(extensions) == 0 {
			extensions = decodableImages
		}
		return nil, nil, fmt.Errorf("found no images in %s; looked for the extensions %s", listing.Root(), strings.Join(extensions, ", "))
	}
	slices.Sort(tables)
	return listing, slices.Compact(tables), nil
}

func looksLikeImage(head []byte) bool {
	has := func(at int, magic string) bool { return len(head) > at && bytes.HasPrefix(head[at:], []byte(magic)) }
	return strings.HasPrefix(http.DetectContentType(head), "image/") ||
		has(0, "II*\x00") || has(0, "MM\x00*") || has(4, "ftypavi") || has(4, "ftyphei") || has(4, "ftypmif1")
}
