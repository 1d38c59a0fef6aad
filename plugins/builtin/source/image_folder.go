package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

const labelField = "label"

func imageFolder() op.Source {
	spec := op.Spec{
		Name: "image_folder", Kind: op.Reader,
		Doc: "Reads images from one folder a class. Labels and order are those of torchvision's ImageFolder.",
		Params: []op.Param{
			{Name: "path", Type: op.Path, Required: true, Doc: "The folder or URL that holds the class folders, or a glob below it."},
			{
				Name: "extensions", Type: op.Strings, Doc: "Read only files with one of these extensions, in any case.",
				Default: []string{"jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp", "gif"},
			},
			{Name: "allow_empty", Type: op.Bool, Default: false, Doc: "Give a label to a class folder with no images, rather than fail."},
		},
		Writes: []op.Port{
			{Field: "image", Type: record.Type{Kind: record.Bytes}},
			{Field: labelField, Type: record.TensorType(record.Int64, record.NoRole)},
		},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		extensions := p.Strings("extensions")
		listing, err := find.Files(ctx, []string{p.String("path")}, p.Strings("exclude"), env, func(e storage.Entry) bool {
			return e.IsFolder || find.HasExtension(e.Name, extensions)
		})
		if err != nil {
			return nil, err
		}
		if loose := listing.DropLoose(); loose > 0 && listing.Len() == 0 {
			return nil, fmt.Errorf("%s has images but no class folders; name the folder above it, or use the source `files`", listing.Root())
		} else if loose > 0 && env.Log != nil {
			env.Log.Warn("ignoring images that are in no class folder", "folder", listing.Root(), "images", loose)
		}
		if listing.Len() == 0 {
			return nil, fmt.Errorf("found no images in %s; looked for the extensions %s", listing.Root(), strings.Join(extensions, ", "))
		}
		return openLabelled(ctx, listing, spec, p.Bool("allow_empty"))
	}}
}

// labelledFiles labels each file by its top folder.
type labelledFiles struct {
	*wholeFiles
	spans []labelSpan
}

// labelSpan is consecutive files of one class, up to end.
type labelSpan struct {
	end   int64
	label int
}

func openLabelled(ctx context.Context, listing *storage.Listing, spec op.Spec, allowEmpty bool) (op.Dataset, error) {
	counts := map[string]int{}
	for folder, n := range listing.Folders() {
		counts[classOf(folder)] += n
	}
	classes := slices.Sorted(maps.Keys(counts))
	if i := slices.IndexFunc(classes, func(class string) bool { return counts[class] == 0 }); i >= 0 && !allowEmpty {
		return nil, fmt.Errorf("the class folder %q in %s has no images; remove it, or set `allow_empty: true` to give it a label",
			classes[i], listing.Root())
	}
	whole, err := openWholeFiles(ctx, listing, spec)
	if err != nil {
		return nil, err
	}
	d := &labelledFiles{wholeFiles: whole}
	d.info.Classes, d.info.Metadata = classes, []string{labelField}
	d.info.Fingerprint = find.Digest(append([]string{d.info.Fingerprint}, classes...)...)
	var end int64
	for folder, n := range listing.Folders() {
		end += int64(n)
		d.spans = append(d.spans, labelSpan{end, sort.SearchStrings(classes, classOf(folder))})
	}
	return d, nil
}

func classOf(folder string) string {
	class, _, _ := strings.Cut(folder, "/")
	return class
}

func (d *labelledFiles) label(index int64) int {
	return d.spans[sort.Search(len(d.spans), func(i int) bool { return d.spans[i].end > index })].label
}

func (d *labelledFiles) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	if err := d.wholeFiles.Read(ctx, c, want); err != nil || !want(labelField) {
		return err
	}
	for it := range c.Live() {
		label := c.Tensor(record.Int64, record.NoRole, record.Shape{})
		binary.LittleEndian.PutUint64(label.Data, uint64(d.label(it.Index)))
		it.Set(labelField, label)
	}
	return nil
}

// Version includes the label, which moves when another class appears.
func (d *labelledFiles) Version(ctx context.Context, index int64) (string, error) {
	version, err := d.wholeFiles.Version(ctx, index)
	return fmt.Sprint(version, " ", d.label(index)), err
}
