package coco

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

func (d *dataset) newDecoder(ctx context.Context, want func(string) bool) shards.Decoder {
	return func(r shards.Record, c *op.Chunk, it *op.Item) error {
		var img image
		if err := json.Unmarshal(r.Data, &img); err != nil {
			return find.Fault(fmt.Errorf("its index is damaged: %w", err))
		}
		it.Key = img.FileName
		boxless := d.gaps[r.File].NoBox
		if slices.ContainsFunc(img.Objects, boxless.has) && (want("boxes") || want("area")) {
			err := d.set.Use(ctx, r.File, func(_ storage.File, index io.ReaderAt) error { return img.addBoxes(boxless, index) })
			if err != nil {
				return err
			}
		}
		if err := d.setAnnotations(r.File, &img, c, it, want); err != nil {
			return err
		}
		if d.masks && want("masks") {
			err := d.set.Use(ctx, r.File, func(_ storage.File, index io.ReaderAt) error { return img.setMasks(c, it, index) })
			if err != nil {
				return err
			}
		}
		if len(d.points.names) > 0 && want("keypoints") {
			err := d.set.Use(ctx, r.File, func(_ storage.File, index io.ReaderAt) error { return d.points.set(r.File, &img, c, it, index) })
			if err != nil {
				return err
			}
		}
		if !want("image") {
			return nil
		}
		store, location, err := d.folders[r.File].locate(ctx, img.FileName)
		var data []byte
		if err == nil {
			data, err = find.ReadWhole(ctx, c, store, location)
		}
		if errors.Is(err, fs.ErrNotExist) { // It was never listed, so the fault is the sample's and not the storage's.
			return fmt.Errorf("there is no image %q; restore it, or check `images`", img.FileName)
		}
		if err != nil {
			return err
		}
		file := record.NewBytes(data)
		file.Marks, err = img.drawnOn(data)
		it.Set("image", file)
		if len(img.Objects) == 0 && it.Get("masks") == nil { // Nothing could be misplaced.
			return nil
		}
		return err
	}
}

func (d *dataset) setAnnotations(file int, img *image, c *op.Chunk, it *op.Item, want func(string) bool) error {
	for _, o := range img.Objects {
		if len(o.Box) != 4 && (want("boxes") || want("area")) {
			return fmt.Errorf("annotation %v has no bbox of four numbers", o.ID)
		}
	}
	if want("labels") {
		labels := c.Tensor(record.Int64, record.BoxValues, record.Dims(len(img.Objects)))
		for i, o := range img.Objects {
			if d.gaps[file].NoCategory.has(o) {
				return fmt.Errorf("annotation %v has no category_id; give it one, or leave out `labels` with `select`", o.ID)
			}
			label, err := d.labels.of(file, o)
			if err != nil {
				return err
			}
			record.Elements[int64](labels)[i] = label
		}
		it.Set("labels", labels)
	}
	if want("image_id") && d.textImageIDs {
		it.Set("image_id", record.NewString(img.ID.String()))
	} else if want("image_id") {
		it.Set("image_id", column.Scalar(c, record.Int64, uint64(img.ID.n)))
	}
	if want("boxes") {
		boxes := c.Tensor(record.Float32, record.Boxes, record.Dims(len(img.Objects), 4))
		for i, o := range img.Objects {
			// The sums are in float32, as torchvision's are.
			x, y := float32(o.Box[0]), float32(o.Box[1])
			copy(record.Elements[float32](boxes)[4*i:], []float32{x, y, x + float32(o.Box[2]), y + float32(o.Box[3])})
		}
		it.Set("boxes", boxes)
	}
	setPerBox(c, it, want, "ids", img.Objects, func(o object) int64 {
		if d.textObjectIDs { // Only a tensor can follow the boxes through a crop.
			return o.Place
		}
		return o.ID.n
	})
	setPerBox(c, it, want, "iscrowd", img.Objects, func(o object) int64 { return int64(o.Crowd) })
	setPerBox(c, it, want, "area", img.Objects, func(o object) float32 {
		if o.Area == nil {
			return float32(o.Box[2] * o.Box[3])
		}
		return float32(*o.Area)
	})
	return nil
}

func setPerBox[T int64 | float32](c *op.Chunk, it *op.Item, want func(string) bool, field string, objects []object, get func(object) T) {
	if want(field) {
		v := c.Tensor(record.DTypeOf[T](), record.BoxValues, record.Dims(len(objects)))
		for i, o := range objects {
			record.Elements[T](v)[i] = get(o)
		}
		it.Set(field, v)
	}
}

func (img *image) setMasks(c *op.Chunk, it *op.Item, index io.ReaderAt) error {
	if img.Height < 1 || img.Width < 1 {
		return fmt.Errorf("image %v lists no height and width, which masks need", img.ID)
	}
	if size := number(max(len(img.Objects), 1)) * img.Height * img.Width; size > find.MaxSample {
		return find.TooLarge("the field masks", int64(min(size, 1<<62)))
	}
	height, width := int(img.Height), int(img.Width)
	masks := c.Tensor(record.Uint8, record.Mask, record.Dims(len(img.Objects), height, width))
	clear(masks.Data)
	for i, o := range img.Objects {
		segmentation, err := o.Outline.Read(index)
		if err != nil {
			return find.Fault(err)
		}
		if err := (canvas{masks.Data[i*height*width:][:height*width], height, width}).draw(segmentation); err != nil {
			return fmt.Errorf("annotation %v: %w", o.ID, err)
		}
	}
	it.Set("masks", masks)
	return nil
}
