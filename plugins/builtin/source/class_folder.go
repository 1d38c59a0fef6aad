package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

const labelField = "label"

// folderKind is what tells image_folder from video_folder.
type folderKind struct {
	// field is also the word for a file, and the family of the step that decodes it.
	field string
	// decodable and others are extensions. The others are of this kind too, but get the refusal.
	decodable, others []string
	refusal           string
	looks             func(head []byte) bool

	listings find.SharedListings[[]string]
}

func (k *folderKind) describe(doc string) op.Source {
	spec := op.Spec{
		Name: k.field + "_folder", Kind: op.Reader, Opaque: true, Doc: doc,
		Params: []op.Param{
			{Name: "path", Type: op.Path, Required: true, Doc: "The folder or URL that holds the class folders or the metadata file, or a glob below it."},
			{
				Name: "extensions", Type: op.Strings,
				Doc: fmt.Sprintf("Read only files with one of these extensions, in any case. "+
					"By default all %ss are read, and one that %[1]s.decode cannot read is refused.", k.field),
			},
			{Name: "allow_empty", Type: op.Bool, Default: false, Doc: "Give a label to a class folder with no " + k.field + "s, rather than fail."},
			classes.Param("The classes' names, in the order of their labels. Some may have no folder. By default, the folders' names in sorted order."),
		},
		// A metadata file may give the label, of any type, or leave the files without one.
		Writes: []op.Port{{Field: k.field, Type: record.Type{Kind: record.Bytes}}, {Field: labelField}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		return k.open(ctx, p, env, true)
	}}
}

// folderDataset is a folder of images or videos, with or without metadata.
type folderDataset interface {
	op.Dataset
	classes.FromFolder
}

// open refuses a folder that gives no labels only if those are needed.
func (k *folderKind) open(ctx context.Context, p op.Params, env op.Env, needsLabels bool) (op.Dataset, error) {
	given, err := classes.Given(p)
	if err != nil {
		return nil, err
	}
	key := find.ListingKey(env.Dir, []string{p.String("path")}, p.Strings("exclude"), p.Strings("extensions"))
	listing, tables, err := k.listings.Get(ctx, key, func() (*storage.Listing, []string, error) { return k.list(ctx, p, env) })
	if err != nil {
		return nil, err
	}
	images, err := openWholeFiles(ctx, listing, k.field)
	if err != nil {
		return nil, err
	}
	folders := surveyFolders(listing, k.field, given, p.Bool("allow_empty"))
	table, err := openMetadata(ctx, listing, k.field, tables, p.Strings("extensions"), env)
	if err != nil {
		return nil, err
	}
	if !needsLabels && table == nil && len(folders.filled) == 0 && given == nil {
		return images, nil
	}
	var d folderDataset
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

// list also returns the locations of the metadata files, in sorted order.
func (k *folderKind) list(ctx context.Context, p op.Params, env op.Env) (listing *storage.Listing, tables []string, err error) {
	extensions := p.Strings("extensions")
	census := &find.Census{Kind: find.Kind{Extensions: k.decodable, Looks: k.looks}}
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
		case find.HasExtension(e.Name, k.others):
			census.Refuse(e.Location(), k.refusal+", list its extension in `extensions` to decode it yourself")
		}
		return false
	})
	if err = census.Verdict(ctx, listing, err); err != nil {
		return nil, nil, err
	}
	if listing.Len() == 0 {
		if len(extensions) == 0 {
			extensions = k.decodable
		}
		return nil, nil, fmt.Errorf("found no %ss in %s; looked for the extensions %s", k.field, listing.Root(), strings.Join(extensions, ", "))
	}
	slices.Sort(tables)
	return listing, slices.Compact(tables), nil
}
