package video

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/classes"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/picture"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source"
)

func clipsSource() op.Source {
	folder := source.Videos()
	frames := countParam("frames", "The length of a clip.")
	frames.Required = true
	stride := countParam("stride", "Take one frame in that many.")
	stride.Default = 1
	step := countParam("step", "The number of frames from the start of one clip to that of the next. By default frames times stride, so that none overlap.")
	spec := op.Spec{
		Name: "video_clips", Kind: op.Reader, Opaque: true,
		Doc: "Reads every clip of every video in a folder, already decoded as by video.decode. Labels are as in video_folder, and videos in no " +
			"class folder have none. A file shorter than a clip gives one, which repeats its last frame. A key ends with the clip's first frame.",
		Params: slices.Concat(folder.Spec.Params[:1], []op.Param{frames, stride, step}, folder.Spec.Params[1:], []op.Param{soundParam}),
		Writes: []op.Port{{Field: videoField, Type: clipType(record.AnyDim)}, {Field: timesOf(videoField), Type: timesType(record.AnyDim)}, {Field: "label"}},
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		if err := media.Available(); err != nil {
			return nil, err
		}
		files, err := folder.Open(ctx, p, env)
		if err != nil {
			return nil, err
		}
		d := &clips{Dataset: files, choice: choice{frames: p.Int("frames"), stride: p.Int("stride"), sound: p.Bool("sound")}, step: p.Int("step"), budget: env.Memory}
		if d.step == 0 {
			d.step = d.frames * d.stride
		}
		if err := d.count(ctx); err != nil {
			return nil, errors.Join(err, files.Close())
		}
		return d, nil
	}}
}

// clips has a sample for each clip of the files in its Dataset.
type clips struct {
	op.Dataset
	choice
	step   int
	budget op.Budget
	ends   []int64 // by file: the number of clips in it and in those before
	info   op.DatasetInfo
}

// count reads every file's frame table.
func (d *clips) count(ctx context.Context) error {
	d.info = d.Dataset.Info()
	d.ends = make([]int64, d.info.Len)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for file := 0; file < len(d.ends) && ctx.Err() == nil; file++ {
		group.Go(func() (err error) {
			d.ends[file], err = d.countIn(ctx, file)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	d.info.Len, d.info.Computes = 0, true
	for file, count := range d.ends {
		d.info.Len += count
		d.ends[file] = d.info.Len
	}
	d.info.Schema = d.info.Schema.With(videoField, clipType(d.frames)).With(timesOf(videoField), timesType(d.frames))
	if d.sound {
		d.info.Schema = withSound(d.info.Schema, videoField)
	}
	counts := record.NewTensor(d.ends, len(d.ends)).Data
	d.info.Fingerprint = fmt.Sprintf("%.16x", sha256.Sum256(append([]byte(d.info.Fingerprint), counts...)))
	return nil
}

// countIn gives a file that cannot be decoded one clip, which then fails as on_error says.
func (d *clips) countIn(ctx context.Context, file int) (int64, error) {
	c := &op.Chunk{Items: []op.Item{{Index: int64(file)}}, LeaveUnread: videoField}
	it := &c.Items[0]
	if err := d.Dataset.Read(ctx, c, func(field string) bool { return field == videoField }); err != nil {
		return 0, err
	}
	frames, err := 0, it.Err
	if err == nil {
		var from *encoded
		if from, err = openEncoded(ctx, c, it.Unread, nil, d.budget); err == nil {
			frames = from.Len()
			from.close()
		}
	}
	if op.IsFatal(err) || op.IsTransient(err) {
		return 0, fmt.Errorf("%s: %w", it.Key, err)
	}
	return int64(max(frames-1-(d.frames-1)*d.stride, 0)/d.step + 1), ctx.Err()
}

// locate returns a clip's file and its first frame.
func (d *clips) locate(index int64) (file int64, first int) {
	at := sort.Search(len(d.ends), func(i int) bool { return d.ends[i] > index })
	if at > 0 {
		index -= d.ends[at-1]
	}
	return int64(at), int(index) * d.step
}

func (d *clips) Info() op.DatasetInfo { return d.info }

func (d *clips) Read(ctx context.Context, c *op.Chunk, want func(string) bool) error {
	samples, rate := soundOf(videoField)
	decodes := want(videoField) || want(timesOf(videoField)) || d.sound && (want(samples) || want(rate))
	wanted := func(field string) bool { return want(field) || decodes && field == videoField }
	step := &op.Step{ID: op.SourceStep}
	picture.DecodeClip(step, videoField, d.open)
	for it := range c.Live() {
		file, first := d.locate(it.Index)
		one := &op.Chunk{Items: []op.Item{*it}, Memory: c.Memory, LeaveUnread: videoField}
		one.Items[0].Index = file
		err := d.Dataset.Read(ctx, one, wanted)
		one.Items[0].Index, one.Items[0].Key = it.Index, fmt.Sprint(one.Items[0].Key, ":", first)
		if err == nil && decodes {
			err = step.Kernel.Run(ctx, one)
		}
		if err != nil {
			return err
		}
		*it = one.Items[0]
	}
	return ctx.Err()
}

// open implements picture.OpenClip.
func (d *clips) open(ctx context.Context, c *op.Chunk, it *op.Item) (picture.Clip, error) {
	from, err := openEncoded(ctx, c, it.Unread, nil, d.budget)
	if err != nil {
		return nil, err
	}
	it.Unread = nil
	choice := d.choice
	_, choice.first = d.locate(it.Index)
	return newClip(ctx, c, it, from, choice, nil, videoField)
}

// Version implements op.Versioned.
func (d *clips) Version(ctx context.Context, index int64) (string, error) {
	file, first := d.locate(index)
	version, err := d.Dataset.(op.Versioned).Version(ctx, file)
	return fmt.Sprint(version, " ", first, " ", libraries()), err
}

// ClassFolder implements classes.FromFolder.
func (d *clips) ClassFolder() (classes.Folder, bool) {
	if folder, ok := d.Dataset.(classes.FromFolder); ok {
		return folder.ClassFolder()
	}
	return classes.Folder{}, false
}
