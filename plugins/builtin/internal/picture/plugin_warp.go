package picture

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/pixel"
)

// A plugin's warp may give this many pixels, or maxGrowth times the image's own if that is more.
const (
	maxWarpPixels = 1 << 26
	maxGrowth     = 4
)

// ErrBadWarp is the fault of a plugin whose matrix or size cannot be used.
var ErrBadWarp = errors.New("the warp is not valid")

// BindPluginWarp makes an image step of a warp operator, which gives only a matrix and a size.
func BindPluginWarp(o op.Operator, cfg op.Config) (*op.Step, error) {
	size, _ := op.WarpPorts()
	own := cfg
	own.Params, own.Batched = o.Spec.OwnParams(cfg.Params), false
	own.In = cfg.In.With(cfg.NameOf(o.Spec, size), size.Type)
	plugin, err := o.Bind(own)
	if err != nil {
		return nil, err
	}
	sampling := pixel.Warp{Filter: Filters[cfg.Params.String("interpolation")], Fill: cfg.Params.Floats("fill")}
	out := func(f Form) (Form, error) {
		f.Width, f.Height = record.AnyDim, record.AnyDim
		return f, CheckFill("fill", sampling.Fill, f)
	}
	step, err := Bind(o.Spec.InPipeline(), cfg, Edit{Geometric: true, Out: out, Apply: func(d *Draft) error {
		result, err := d.askPlugin()
		if err != nil {
			return err
		}
		w := sampling
		var width, height int
		if w.Matrix, width, height, err = checkedWarp(result, d.form.Width, d.form.Height); err != nil {
			return fmt.Errorf("%w: it has %w", ErrBadWarp, err)
		}
		return d.Warp(w, width, height)
	}})
	if err != nil {
		return nil, err
	}
	step.Impl.(*part).plugin = plugin
	step.Place, step.Assets, step.Warp = plugin.Place, plugin.Assets, true
	return step, nil
}

// checkedWarp takes a plugin's result for an image of the given size, and returns the matrix from the new image to the old.
func checkedWarp(result []float64, width, height int) (inverse pixel.Matrix, newWidth, newHeight int, err error) {
	m, w, h := pixel.Matrix(result), result[9], result[10]
	most := max(maxWarpPixels, maxGrowth*width*height)
	if !(w >= 1 && h >= 1 && w*h <= float64(most)) || w != math.Trunc(w) || h != math.Trunc(h) {
		return m, 0, 0, fmt.Errorf("the size %v x %v, but a warp's result has whole sides and from 1 to %d pixels", w, h, most)
	}
	if slices.ContainsFunc(m[:], func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }) {
		return m, 0, 0, fmt.Errorf("the matrix %v, but its numbers must be finite", m)
	}
	scaled := m
	for i := range scaled { // Any multiple of a matrix is the same warp, and the kernels know an affine one by its last 1.
		scaled[i] /= m[8]
	}
	inverse, ok := scaled.Inverse()
	if m.Singular() || !ok && m[8] != 0 {
		return m, 0, 0, fmt.Errorf("the matrix %v, which is singular: it would flatten the image to a line or a point", m)
	}
	if left, _, _, _ := scaled.Bounds(0, 0, float64(width), float64(height)); !ok || math.IsInf(left, 0) {
		return m, 0, 0, fmt.Errorf("the matrix %v, which puts a part of the %d x %d image behind the horizon: "+
			"its last row times (x, y, 1) must have the same sign at all four corners", m, width, height)
	}
	return inverse, int(w), int(h), nil
}

// question is what a warp's result depends on. A clip's frames all ask the same.
type question struct {
	part          *part
	item          *op.Item
	width, height int
}

type answer struct {
	result []float64
	err    error
}

// asksAhead reports whether a call to the step's plugin costs so much that one must serve a whole chunk. The step
// then leads its kernel, where the images' sizes are known beforehand.
func (p *part) asksAhead() bool { return p.plugin != nil && p.plugin.Place != op.Wasm }

func (d *Draft) askAhead(ctx context.Context, c *op.Chunk, p *part) error {
	var questions []question
	for it := range c.Live() {
		// An image of the wrong type fails in its turn.
		if v := it.Get(p.field); v != nil {
			form, _, err := p.formIn(v.Type())
			if v.Role == record.Mask {
				form, err = maskForm(v.Type()), nil
			}
			if err == nil && form.Width > 0 && form.Height > 0 {
				questions = append(questions, question{p, it, form.Width, form.Height})
			}
		}
	}
	return d.ask(ctx, c, p.plugin, questions)
}

func (d *Draft) askPlugin() ([]float64, error) {
	q := question{d.part, d.whole, d.form.Width, d.form.Height}
	if _, asked := d.answers[q]; !asked {
		if err := d.ask(d.ctx, d.chunk, d.part.plugin, []question{q}); err != nil {
			return nil, err
		}
	}
	return d.answers[q].result, d.answers[q].err
}

// ask runs the plugin on samples that have a size in place of their image, and keeps its answers until the kernel returns.
func (d *Draft) ask(ctx context.Context, c *op.Chunk, plugin *op.Step, questions []question) error {
	field := plugin.Reads[0]
	request := op.Chunk{Items: make([]op.Item, len(questions)), Memory: besideChunk{c}}
	for i, q := range questions {
		it := &request.Items[i]
		it.Key, it.Seed, it.Index = q.item.Key, q.item.Seed, q.item.Index
		it.Set(field, record.NewTensor([]int64{int64(q.width), int64(q.height)}, 2))
		for _, name := range plugin.Reads[1:] {
			if v := q.item.Get(name); v != nil {
				it.Set(name, v.Share())
				it.Get(name).Marks = 0
			}
		}
	}
	if err := plugin.Kernel.Run(ctx, &request); err != nil {
		return err
	}
	if d.answers == nil {
		d.answers = map[question]answer{}
	}
	_, want := op.WarpPorts()
	for i, q := range questions {
		it := &request.Items[i]
		switch v := it.Get(field); {
		case it.Err != nil:
			d.answers[q] = answer{err: it.Err}
		case v == nil || v.Kind != record.Tensor || v.Type().Conflicts(want.Type):
			d.answers[q] = answer{err: errors.New("the plugin gave no warp, which is 11 numbers of float64")}
		default:
			d.answers[q] = answer{result: record.Elements[float64](*v)}
		}
	}
	return nil
}

// besideChunk lets a plugin's host share the worker's core as usual, but keeps its results out of the batch.
type besideChunk struct{ chunk *op.Chunk }

func (besideChunk) Alloc(n int) []byte { return record.NewAligned(n) }

func (besideChunk) Slot(*op.Item, string, record.DType, record.Shape) []byte { return nil }

func (m besideChunk) Wait(f func()) { m.chunk.Wait(f) }

func (m besideChunk) Yield() {
	if worker, ok := m.chunk.Memory.(interface{ Yield() }); ok {
		worker.Yield()
	}
}
