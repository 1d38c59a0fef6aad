package picture

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/targets"
)

// Edit is what a step does to an image.
type Edit struct {
	// Apply edits one sample's draft. Many workers call it at once.
	Apply func(d *Draft) error
	// Out says what is known of the result before any data is read, or refuses the input. If it is
	// nil, the image keeps its form.
	Out func(in Form) (Form, error)
	// Geometric means that Apply moves pixels, and so the sample's targets with them. Such a
	// step also takes a mask as its field, and then moves that alone.
	Geometric bool
	// Decodes means that the field holds bytes: Apply starts with Draft.Encoded, and then Start or Load.
	Decodes bool
	// Note is what explain says of the step when a later one in its kernel crops.
	Note string
	// Crops means that Apply may call Draft.Crop.
	Crops bool
	// Drafting is as in op.Step. A step that keeps or ends a draft needs Reopen, which loads Draft.Encoded as its decoder did.
	Drafting op.Drafting
	Reopen   func(d *Draft, channels int) error
}

// Bind makes a step of an edit to the first field in spec.Reads. It checks the input, works out the
// output's type, and sets the step's Kernel, Fuser and Impl, so that the step joins its neighbours'
// kernel. After batch, every image of a batch gets the same edit, and so does every frame of a clip.
func Bind(spec op.Spec, cfg op.Config, edit Edit) (*op.Step, error) {
	if !edit.Decodes {
		cfg.Field = Field(cfg)
	}
	step, err := op.NewStep(spec, cfg)
	if err != nil {
		return nil, err
	}
	p := &part{Edit: edit, id: cfg.ID, salt: op.Salt(cfg.ID), field: step.Reads[0], batched: cfg.Batched}
	p.mirrors = cfg.In.Mirrors
	p.round, step.Chains = cfg.Round[p.field], true
	p.drafted, step.Drafting = cfg.Drafted, edit.Drafting
	in, _ := cfg.In.Lookup(p.field)
	step.Writes = []string{p.field}
	step.Kernel, step.Fuser, step.Impl = run{p}, fuser{}, p
	if edit.Geometric && !edit.Decodes && in.Role == record.Mask {
		out, err := p.out(maskForm(in))
		step.Out = cfg.In.With(p.field, maskType(in, out))
		return step, err
	}
	form, lead, err := p.formIn(in)
	if err == nil {
		form, err = p.out(form)
	}
	if err != nil {
		return nil, err
	}
	form.DType = cmp.Or(p.round, form.DType)
	out := form.typeUnder(lead)
	if in.Shape == nil && p.field == ClipField && !edit.Decodes {
		out.Shape = nil // It may hold one image, or a clip.
	}
	step.Out, p.mask = cfg.In.With(p.field, out), form.Role == record.Mask
	if edit.Geometric && !p.mask {
		addFollowers(step, cfg.In, form)
	}
	return step, nil
}

// part is a step's share of a kernel.
type part struct {
	Edit
	id, field string
	salt      uint64
	batched   bool
	drafted   bool         // as in op.Config
	round     record.DType // the step ends a chain in half precision
	mask      bool         // the step makes a mask, which later steps treat in another way than pixels
	openClip  OpenClip     // set, in place of Apply, if the step decodes a clip
	plugin    *op.Step     // gives the matrix of a plugin's warp
	mirrors   record.Mirrors
}

func (p *part) out(in Form) (Form, error) {
	if p.Out == nil {
		return in, nil
	}
	return p.Out(in)
}

// formIn returns the form of the incoming images, and the dimensions of the batch and of time if there are any.
func (p *part) formIn(t record.Type) (Form, []int, error) {
	if p.Decodes {
		if p.batched {
			return Form{}, nil, fmt.Errorf("step %s works on one sample at a time; move it before batch", p.id)
		}
		return Form{}, nil, nil
	}
	one, lead := t, []int(nil)
	if n := leadingDims(len(t.Shape), p.batched); n > 0 {
		lead = []int{record.AnyDim}
		if len(t.Shape) > 0 {
			lead, one.Shape = t.Shape[:n], t.Shape[n:]
		}
	}
	form, problem := formOf(one)
	if problem != "" {
		return form, nil, notAnImage(p.field, t, problem)
	}
	return form, lead, nil
}

func (f Form) typeUnder(lead []int) record.Type {
	if f.Role != record.Image && f.Role != record.Planar && f.Role != record.Mask {
		return record.Type{Kind: record.Tensor, DType: f.DType}
	}
	return record.TensorType(f.DType, f.Role, slices.Concat(lead, f.Shape().Slice())...)
}

// addFollowers declares the masks, boxes and keypoints that move with an image that ends up in the given form.
func addFollowers(step *op.Step, in record.Schema, form Form) {
	for _, name := range in.Names() {
		t := in.Fields[name]
		if name == step.Reads[0] || !targets.Follows(t.Role) {
			continue
		}
		step.Reads, step.Writes = append(step.Reads, name), append(step.Writes, name)
		if t.Role == record.Mask {
			step.Out = step.Out.With(name, maskType(t, form))
		}
	}
}

func maskForm(t record.Type) Form {
	f := Form{Format{DType: t.DType, Channels: 1}, record.AnyDim, record.AnyDim, record.Mask}
	if n := len(t.Shape); n >= 2 {
		f.Height, f.Width = t.Shape[n-2], t.Shape[n-1]
	}
	return f
}

func maskType(t record.Type, f Form) record.Type {
	if n := len(t.Shape); n >= 2 {
		t.Shape = append(slices.Clone(t.Shape[:n-2]), f.Height, f.Width)
	}
	return t
}
