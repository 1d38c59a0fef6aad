package video

import (
	"context"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
)

var fileType = record.Type{Kind: record.Bytes}

// libraries names what a clip's pixels rest on.
func libraries() string { return media.Version() + ", " + conversion }

func decode() op.Operator {
	spec := op.Spec{
		Name: "video.decode", Kind: op.Map,
		Doc: "Decodes frames of a video to uint8 RGB, time x height x width x channel, upright. With no parameter it takes every frame. " +
			"It reads the field video, or data if there is none, and removes that. video_times has each frame's time in seconds. It needs FFmpeg.",
		Params: append(choiceParams(), op.Param{
			Name: "output", Type: op.String, Default: videoField, Doc: "The field for the clip. With another name, the times go in NAME_times.",
		}, soundParam),
		Reads:  []op.Port{{Field: videoField, Type: fileType}},
		Writes: []op.Port{{Field: videoField, Type: clipType(record.AnyDim)}, {Field: timesOf(videoField), Type: timesType(record.AnyDim)}},
		Traits: op.Traits{Cost: 100},
	}
	return op.Operator{Spec: spec, Libraries: libraries(), Bind: func(cfg op.Config) (*op.Step, error) { return bindDecode(spec, cfg) }}
}

func bindDecode(spec op.Spec, cfg op.Config) (*op.Step, error) {
	choice, err := newChoice(cfg.Params)
	if err != nil {
		return nil, err
	}
	if cfg.Batched {
		return nil, fmt.Errorf("step %s works on one sample at a time; move it before batch", cfg.ID)
	}
	d := &decoder{choice: choice, output: cfg.Params.String("output"), fields: inputFields(cfg), salt: op.Salt(cfg.ID), budget: cfg.Memory}
	if d.output == "" || d.output == record.KeyField {
		return nil, op.BadParam("output", "cannot be %q", d.output)
	}
	step := &op.Step{ID: cfg.ID, Kind: op.Map, Place: op.Builtin, Traits: spec.Traits, Reads: slices.Clone(d.fields)}
	step.Deterministic = choice.start != startRandom
	if t := cfg.In.Fields[videoField]; d.fields[0] == videoField && t.Role == record.Image && len(t.Shape) == len(clipType(0).Shape) {
		if !choice.all() || choice.sound || d.output != videoField {
			return nil, fmt.Errorf("field %q is already a clip, so there are no frames left to choose; give video_clips these parameters, or read video_folder", videoField)
		}
		step.Out, step.Cost = cfg.In, 0
		step.Kernel = op.KernelFunc(func(context.Context, *op.Chunk) error { return nil })
		return step, nil
	}
	if err := op.Expect(cfg.In, d.fields[0], fileType); err != nil {
		if _, known := cfg.In.Lookup(d.fields[0]); !known {
			err = noFile(err)
		}
		return nil, err
	}
	if choice.times != "" {
		if err := op.Expect(cfg.In, choice.times, record.Type{}); err != nil {
			return nil, &op.ParamError{Name: "times", Err: err}
		}
		step.Reads = append(step.Reads, choice.times)
	}
	if err := media.Available(); err != nil {
		return nil, err
	}
	frames := choice.length(cfg.In)
	step.Writes = []string{d.output, timesOf(d.output)}
	step.Out = cfg.In.Without(d.fields[0]).With(d.output, clipType(frames)).With(timesOf(d.output), timesType(frames))
	if choice.sound {
		samples, rate := soundOf(d.output)
		step.Writes, step.Out = append(step.Writes, samples, rate), withSound(step.Out, d.output)
	}
	if d.opens() {
		step.Opens = d.fields[0]
	}
	// Prepared frames replace the file, and have no sound.
	if !step.Deterministic && !choice.sound {
		step.Prepare = d.prepare
	}
	picture.DecodeClip(step, d.output, d.open)
	return step, nil
}

// inputFields lists where the file may be. There are two places only if the schema does not tell.
func inputFields(cfg op.Config) []string {
	if cfg.Field != "" {
		return []string{cfg.Field}
	}
	for _, name := range []string{videoField, dataField} {
		// A manifest may have the path in video, and read_file the bytes in data.
		if t, listed := cfg.In.Fields[name]; listed && (!t.Conflicts(fileType) || t.Role == record.Image) {
			return []string{name}
		}
	}
	if _, listed := cfg.In.Fields[videoField]; cfg.In.Open && !listed {
		return []string{videoField, dataField}
	}
	return []string{videoField}
}

// noFile adds the ways out to the error for a missing field.
func noFile(err error) error {
	return fmt.Errorf("%w; name the field that holds the file with `field`. A path needs `read_file` first, "+
		"and shards that mix extensions need `rename: {video: [mp4, mkv]}`", err)
}

type decoder struct {
	choice
	fields []string
	output string
	salt   uint64
	budget op.Budget
}

// input returns the name of the field that has the file.
func (d *decoder) input(it *op.Item) string {
	for _, name := range d.fields {
		if v := it.Get(name); v != nil && v.Kind != record.String {
			return name
		}
	}
	return d.fields[0]
}

func (d *decoder) recording(ctx context.Context, c *op.Chunk, it *op.Item, field string) (recording, error) {
	v, err := it.Need(field)
	if err != nil {
		return nil, noFile(err)
	}
	if kept, ok := decodedFrom(*v); ok {
		return kept, nil
	}
	if v.Kind != record.Bytes {
		return nil, op.Mismatch(field, v.Type(), fileType)
	}
	if !d.opens() {
		return openEncoded(ctx, c, nil, v.Data, d.budget)
	}
	return openEncoded(ctx, c, it.Unread, v.Data, d.budget)
}

// opens reports whether an item's unread file is this step's, and not a later one's.
func (d *decoder) opens() bool { return len(d.fields) == 1 }

func (d *decoder) removeFile(it *op.Item, field string) {
	if d.opens() {
		it.Unread = nil
	}
	it.Delete(field)
}

// open implements picture.OpenClip.
func (d *decoder) open(ctx context.Context, c *op.Chunk, it *op.Item) (picture.Clip, error) {
	field := d.input(it)
	from, err := d.recording(ctx, c, it, field)
	if err != nil {
		return nil, err
	}
	d.removeFile(it, field)
	rng := op.NewRand(it.Seed, d.salt)
	return newClip(ctx, c, it, from, d.choice, &rng, d.output)
}

// prepare decodes every frame, since a later epoch may start at any. A file with a fault stays as it is:
// that fault may lie outside the clip, and if not, open meets it too.
func (d *decoder) prepare(ctx context.Context, c *op.Chunk, it *op.Item, room int64) {
	field := d.input(it)
	from, err := d.recording(ctx, c, it, field)
	if err != nil {
		return
	}
	defer from.close()
	if all, err := decodeAll(ctx, c, from, room); err == nil {
		d.removeFile(it, field)
		it.Set(field, all.value())
	}
}
