// Package coco is the source of images with COCO annotations.
package coco

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// Source reads a detection or instance segmentation set.
func Source() op.Source {
	perBox := func(name string, dtype record.DType) op.Port {
		return op.Port{Field: name, Type: record.TensorType(dtype, record.BoxValues, record.AnyDim)}
	}
	path := find.PathParam()
	path.Doc = "The annotation file or its URL, or several."
	spec := op.Spec{
		Name: "coco", Kind: op.Reader, Opaque: true,
		Doc: "Reads images with their COCO annotations, in the order of their ids. Boxes are x1, y1, x2, y2, and labels are category ids, joined by name where files number them differently.",
		Params: []op.Param{
			path,
			{Name: "images", Type: op.Path, Doc: "The folder or URL of the images. By default it is looked for near the annotations."},
			{Name: "masks", Type: op.Bool, Default: false, Doc: "Add the field masks, with one mask a box, from polygons or run lengths."},
			shards.IndexDirParam(), shards.ExpansionParam(), shards.EncodingParam(),
			{Name: "allow", Type: op.Paths, Doc: "More folders or URLs that a `file_name` or its symbolic link may lead into."},
			find.ExcludeParam(),
			{
				Name: "keypoints", Type: op.Bool, Default: false,
				Doc: "Add the field keypoints, as boxes x points x 3: x, y and a visibility. A flip exchanges those that are named left and right.",
			},
		},
		Writes: []op.Port{
			{Field: "image", Type: record.Type{Kind: record.Bytes}},
			{Field: "image_id"},
			{Field: "boxes", Type: record.TensorType(record.Float32, record.Boxes, record.AnyDim, 4)},
			perBox("labels", record.Int64), perBox("ids", record.Int64), perBox("area", record.Float32), perBox("iscrowd", record.Int64),
		},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		charset, keypoints := p.String("encoding"), p.Bool("keypoints")
		format := shards.Format{
			Name: spec.Name, Options: []any{charset}, Revision: 3, Extensions: []string{"json"},
			Scan: func(s *shards.Scan) (any, error) { return scan(s, charset, keypoints) },
		}
		if keypoints { // Other pipelines keep their indexes, and the checkpoints that hold a hash of those.
			format.Options = append(format.Options, "keypoints")
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			return open(ctx, set, find.Schema(spec), p, env)
		})
	}}
}

type dataset struct {
	shards.Indexed
	set     *shards.Set
	folders []folder // by annotation file
	gaps    []gaps   // by annotation file
	labels  labels
	masks   bool
	points  pointRows // with no names unless keypoints are read
	// One id that is text, in any file, changes the field for all samples.
	textImageIDs, textObjectIDs bool
}

func open(ctx context.Context, set *shards.Set, schema record.Schema, p op.Params, env op.Env) (op.Dataset, error) {
	d := &dataset{set: set, masks: p.Bool("masks")}
	var categories [][]category
	err := shards.EachMeta(set, func(file int, s summary) error {
		images, err := findFolder(ctx, set, file, s, p, env)
		d.folders, d.gaps = append(d.folders, images), append(d.gaps, s.gaps)
		d.textImageIDs, d.textObjectIDs = d.textImageIDs || s.TextImageIDs, d.textObjectIDs || s.TextObjectIDs
		categories = append(categories, s.Categories)
		d.points.addFile(s.Skeletons)
		if s.Strays > 0 {
			set.Log().Warn("passing over annotations whose image is not in `images`", "count", s.Strays, "file", set.Listing().Key(file))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	d.labels = newLabels(categories)
	if schema = schema.With("image_id", record.TensorType(record.Int64, record.NoRole)); d.textImageIDs {
		schema = schema.With("image_id", record.Type{Kind: record.String})
	}
	if d.masks {
		schema = schema.With("masks", record.TensorType(record.Uint8, record.Mask, record.AnyDim, record.AnyDim, record.AnyDim))
	}
	if p.Bool("keypoints") {
		if len(d.points.names) == 0 {
			return nil, op.BadParam("keypoints", "is true, but no category or annotation has any; COCO's own are in person_keypoints_train2017.json")
		}
		schema = schema.With("keypoints", record.TensorType(record.Float32, record.Keypoints, record.AnyDim, len(d.points.names), pointSize))
		schema.Mirrors = d.points.mirrors()
	}
	d.Indexed = set.Records(schema, d.newDecoder)
	return d, nil
}

func (d *dataset) Info() op.DatasetInfo {
	info := d.Indexed.Info()
	info.Classes, info.LabelField = d.labels.classes, "labels"
	return info
}

// Version covers the annotations and the image's file.
func (d *dataset) Version(ctx context.Context, index int64) (string, error) {
	c := &op.Chunk{Items: []op.Item{{Index: index}}}
	if err := d.Read(ctx, c, func(string) bool { return false }); err != nil {
		return "", err
	}
	file, _ := d.set.Locate(index)
	store, location, err := d.folders[file].locate(ctx, c.Items[0].Key)
	if err != nil {
		return "", err
	}
	info, err := store.Stat(ctx, location)
	if err != nil {
		return "", err
	}
	annotations, err := d.set.Version(ctx, index)
	return fmt.Sprint(annotations, " ", location, " ", info), err
}
