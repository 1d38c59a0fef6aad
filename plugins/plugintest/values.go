package plugintest

import (
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/record"
)

const (
	maxElements = 1 << 26
	// valueCost is what a value takes from the budget, in elements.
	valueCost = 128
)

var valueForms = func() []string {
	forms := []string{"file", "text_file", "image_file", "bytes", "struct"}
	for d := record.Bool; d.Valid(); d++ {
		forms = append(forms, d.String())
	}
	return forms
}()

func (p *parser) spend(node *yaml.Node, elements int) error {
	if p.budget -= elements; p.budget < 0 {
		return p.errorf(node, "the cases describe more than the limit of %d elements; put large inputs in files", maxElements)
	}
	return nil
}

func (p *parser) value(node *yaml.Node, depth int) (record.Value, error) {
	if err := p.spend(node, valueCost); err != nil {
		return record.Value{}, err
	}
	switch {
	case depth > record.MaxListDepth:
		return record.Value{}, p.errorf(node, "values nest deeper than the limit of %d", record.MaxListDepth)
	case node.Kind == yaml.MappingNode:
		return p.form(node, depth)
	case node.Kind == yaml.SequenceNode:
		return p.list(node, depth)
	case node.Tag == "!!null":
		return record.Value{}, nil
	case node.Tag == "!!bool":
		return p.tensor(node, record.Bool, nil)
	case node.Tag == "!!int":
		return p.tensor(node, record.Int64, nil)
	case node.Tag == "!!float":
		return p.tensor(node, record.Float64, nil)
	}
	return record.NewString(node.Value), nil
}

func (p *parser) list(node *yaml.Node, depth int) (v record.Value, err error) {
	items := make([]record.Value, len(node.Content))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = p.value(resolve(node.Content[i]), depth+1)
	}
	return record.NewList(items), err
}

func (p *parser) members(node *yaml.Node, depth int) (v record.Value, err error) {
	if _, err := p.mapping(node); err != nil {
		return v, err
	}
	members := make([]record.Field, len(node.Content)/2)
	for i := 0; i < len(members) && err == nil; i++ {
		members[i].Name = node.Content[2*i].Value
		members[i].Value, err = p.value(resolve(node.Content[2*i+1]), depth+1)
	}
	return record.NewStruct(members...), err
}

// form reads a value that is written as a map, such as {uint8: [1, 2]} or {file: a.jpg}.
func (p *parser) form(node *yaml.Node, depth int) (v record.Value, err error) {
	keys, err := p.mapping(node, append([]string{"shape", "role"}, valueForms...)...)
	if err != nil {
		return v, err
	}
	forms := slices.DeleteFunc(slices.Clone(valueForms), func(form string) bool { return keys[form] == nil })
	if len(forms) != 1 {
		return v, p.errorf(node, "a value needs one dtype, as in {uint8: [1, 2]}, or one of `struct`, `file`, `text_file`, `image_file` and `bytes`")
	}
	content := keys[forms[0]]
	var dtype record.DType
	switch isTensor := dtype.UnmarshalText([]byte(forms[0])) == nil; {
	case isTensor && content.Value == "any" && (depth > 0 || keys["shape"] == nil):
		err = p.errorf(content, "`any` needs a `shape`, and cannot stand inside a list or a struct")
	case isTensor && content.Value == "any":
		v, err = p.shaped(node, dtype, keys["shape"])
	case isTensor:
		v, err = p.tensor(content, dtype, keys["shape"])
	case keys["shape"] != nil:
		err = p.errorf(keys["shape"], "`shape` goes only with a dtype")
	case forms[0] == "struct":
		v, err = p.members(content, depth)
	default:
		v, err = p.payload(forms[0], content)
	}
	if role := keys["role"]; err == nil && role != nil {
		if err := v.Role.UnmarshalText([]byte(role.Value)); err != nil {
			return v, p.errorf(role, "%w", err)
		}
	}
	return v, err
}

func (p *parser) payload(form string, node *yaml.Node) (v record.Value, err error) {
	var text string
	if err := p.scalar(node, &text, "a string"); err != nil {
		return v, err
	}
	if form == "bytes" {
		return record.NewBytes([]byte(text)), nil
	}
	text = p.locate(text)
	if info, err := os.Stat(text); err == nil && !info.Mode().IsRegular() {
		return v, p.errorf(node, "%s is not a plain file", text)
	}
	data, err := os.ReadFile(text)
	switch {
	case err != nil:
	case form == "file":
		v = record.NewBytes(data)
	case form == "text_file":
		v = record.NewString(string(data))
	default:
		v, err = p.decode(data)
	}
	if err != nil {
		return v, p.errorf(node, "%w", err)
	}
	return v, nil
}

// shaped is a tensor with the dimensions that shape lists, and no elements yet.
func (p *parser) shaped(at *yaml.Node, dtype record.DType, shape *yaml.Node) (v record.Value, err error) {
	var dims []int
	if err := p.scalar(shape, &dims, "a list of dimensions"); err != nil {
		return v, err
	}
	return p.withDims(at, dtype, dims)
}

func (p *parser) withDims(at *yaml.Node, dtype record.DType, dims []int) (v record.Value, err error) {
	count := 1
	for _, d := range dims {
		if d < 0 || d > maxElements || len(dims) > record.MaxRank {
			return v, p.errorf(at, "a shape has up to %d dimensions, each from 0 to %d", record.MaxRank, maxElements)
		}
		count = min(count*max(d, 1), maxElements+1)
	}
	return record.Value{Kind: record.Tensor, DType: dtype, Shape: record.Dims(dims...)}, p.spend(at, count)
}

// tensor reads nested lists. With a shape they may also be flat, or one number that fills it.
func (p *parser) tensor(node *yaml.Node, dtype record.DType, shape *yaml.Node) (record.Value, error) {
	var dims []int
	for n := node; n.Kind == yaml.SequenceNode && len(dims) <= record.MaxRank; n = resolve(n.Content[0]) {
		if dims = append(dims, len(n.Content)); len(n.Content) == 0 {
			break
		}
	}
	v, err := p.withDims(node, dtype, dims)
	if err != nil {
		return v, err
	}
	v.Data = record.NewAligned(v.Shape.Len() * dtype.Size())
	if err := p.fill(v, node, 0, 0); err != nil || shape == nil {
		return v, err
	}
	out, err := p.shaped(shape, dtype, shape)
	if err != nil {
		return v, err
	}
	if len(dims) > 0 && out.Shape.Len() != v.Shape.Len() {
		return v, p.errorf(shape, "this shape has %d elements, but %d are given", out.Shape.Len(), v.Shape.Len())
	}
	out.Data = record.NewAligned(out.Shape.Len() * dtype.Size())
	for i := 0; i < len(out.Data); i += len(v.Data) {
		copy(out.Data[i:], v.Data)
	}
	return out, nil
}

// fill stores the part of v that has this index among those at this depth.
func (p *parser) fill(v record.Value, node *yaml.Node, depth, index int) error {
	if depth == v.Shape.Rank() {
		return p.element(v, node, index)
	}
	n := v.Shape.Dim(depth)
	if node.Kind != yaml.SequenceNode || len(node.Content) != n {
		return p.errorf(node, "expected a list of %d, like the first at this depth", n)
	}
	for i, item := range node.Content {
		if err := p.fill(v, resolve(item), depth+1, index*n+i); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) element(v record.Value, node *yaml.Node, i int) error {
	unused := 64 - 8*v.DType.Size()
	var (
		truth    bool
		x        float64
		signed   int64
		unsigned uint64
	)
	switch whole := node.Tag == "!!int"; {
	case v.DType == record.Bool && node.Tag == "!!bool" && node.Decode(&truth) == nil:
		if truth {
			setBits(v, i, 1)
		}
	case isFloat(v.DType) && (whole || node.Tag == "!!float") && node.Decode(&x) == nil:
		setElement(v, i, x)
	case isSigned(v.DType) && whole && node.Decode(&signed) == nil && signed<<unused>>unused == signed:
		setBits(v, i, uint64(signed))
	case !isSigned(v.DType) && v.DType != record.Bool && whole && node.Decode(&unsigned) == nil && unsigned<<unused>>unused == unsigned:
		setBits(v, i, unsigned)
	default:
		return p.errorf(node, "expected an element that fits %s", v.DType)
	}
	return nil
}
