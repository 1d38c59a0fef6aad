// Command probe uses each part of the SDK, for tests of both builds.
package main

import (
	"encoding/json"
	"errors"
	"strings"

	cedar "github.com/cedar-engine/cedar-engine/sdk/go"
)

var plugin = cedar.New(
	cedar.Map("echo", func(*cedar.Sample, *cedar.NoParams, *cedar.Rand) error { return nil }, cedar.Options{}),
	cedar.Map("draw", draw, cedar.Options{Field: "text"}),
	cedar.Map("show", show, cedar.Options{}),
	cedar.Map("constant", constant, cedar.Options{Field: "image"}),
	cedar.Map("poke", poke, cedar.Options{SameShape: true}),
	cedar.Map("tidy", tidy, cedar.Options{Field: "messages"}),
	cedar.Map("lift", lift, cedar.Options{}),
	cedar.Map("sign", sign, cedar.Options{
		Reads: []string{"text"}, Optional: []string{"title", "author"}, Writes: []string{"text", "title", "length"},
	}),
	cedar.Warp("rotate", rotate, cedar.Options{}),
	cedar.Warp("tour", tour, cedar.Options{Deterministic: true}),
	cedar.Map("nudge", nudge, cedar.Options{}),
	cedar.Filter("untitled", untitled, cedar.Options{Optional: []string{"title"}}),
	cedar.Filter("filled", func(text *string, _ *cedar.NoParams, _ *cedar.Rand) (bool, error) { return *text != "", nil }, cedar.Options{}),
	cedar.FlatMap("words", func(text *string, _ *cedar.NoParams, _ *cedar.Rand) ([]string, error) {
		return strings.Fields(*text), nil
	}, cedar.Options{}),
)

func draw(value *cedar.Value, _ *cedar.NoParams, rng *cedar.Rand) error {
	text, err := json.Marshal([]any{rng.Uint64(), rng.Float64(), rng.Below(224)})
	value.Data = text
	return err
}

type params struct {
	MaxSize int      `default:"9007199254740991" min:"1"`
	Ratio   float32  `default:"0.5"`
	Mode    string   `default:"a" choices:"a,b"`
	On      bool     `default:"true"`
	Sizes   []int    `default:"[1, 2]"`
	Names   []string `default:"[\"x\"]"`
	Extra   *map[string]int
	asset   []byte
}

func (p *params) Setup() (err error) {
	if p.Mode == "b" {
		return errors.New("mode b is refused")
	}
	p.asset, err = cedar.Asset("greeting")
	return err
}

func show(text *string, p *params, _ *cedar.Rand) error {
	encoded, err := json.Marshal(p)
	*text = string(p.asset) + string(encoded)
	return err
}

var pixels = []uint8{1, 2, 3}

func constant(t *cedar.Tensor[uint8], _ *cedar.NoParams, _ *cedar.Rand) error {
	t.Shape, t.Data = []int{1, 1, 3}, pixels
	return nil
}

func poke(image *cedar.Image, p *struct{ X int }, _ *cedar.Rand) error {
	image.Pixel(p.X, 0)[0]++
	return nil
}

// tidy and lift are the operators of sdk/testdata/structs.yaml.
func tidy(messages *cedar.Value, _ *cedar.NoParams, _ *cedar.Rand) error {
	var names []cedar.Value
	for i := range messages.Items {
		message := &messages.Items[i]
		role := message.Member("role")
		if role == nil {
			return errors.New("a message has no role")
		}
		cedar.SetMember(message, "role", cedar.NewString(strings.ToUpper(string(role.Data))))
		cedar.DeleteMember(message, "draft")
		for name := range message.Members() {
			names = append(names, cedar.NewString(name))
		}
	}
	summary := cedar.NewStruct(cedar.Member{Name: "names", Value: cedar.NewList(names...)})
	cedar.SetMember(&summary, "done", cedar.NewScalar(true))
	cedar.SetMember(&summary, "note", cedar.Value{})
	messages.Items = append(messages.Items, cedar.NewStruct(cedar.Member{Name: "summary", Value: summary}))
	return nil
}

func lift(s *cedar.Sample, _ *cedar.NoParams, _ *cedar.Rand) error {
	url, _ := cedar.Lookup(s, "meta.a.b.url")
	s.Set("url", url)
	return nil
}

// sign and untitled are the operators of sdk/testdata/fields.yaml.
func sign(s *cedar.Sample, _ *cedar.NoParams, _ *cedar.Rand) error {
	text := string(s.Get("text").Data)
	if author := s.Get("author"); author != nil {
		text += string(author.Data)
	}
	if title := s.Get("title"); title != nil {
		s.Set("title", cedar.NewString(strings.ToUpper(string(title.Data))))
	}
	s.Set("text", cedar.NewString(text))
	s.Set("length", cedar.NewScalar(int64(len(text))))
	return nil
}

func untitled(s *cedar.Sample, _ *cedar.NoParams, _ *cedar.Rand) (bool, error) {
	return s.Get("title") == nil, nil
}

// rotate, tour and nudge are the operators of sdk/testdata/warps.yaml.
func rotate(w *cedar.Warping, p *struct{ Degrees []float64 }, rng *cedar.Rand) error {
	w.Rotate(rng.Uniform(p.Degrees[0], p.Degrees[1]))
	return nil
}

func tour(w *cedar.Warping, _ *cedar.NoParams, _ *cedar.Rand) error {
	w.Translate(2, -1).Scale(0.5, -1).Shear(-1, 1).Resize(24, 8).Crop(4, 2, 20, 9).Then(cedar.Matrix{{1, 0, 0}, {0, 1, 0}, {0.001, 0, 1}})
	return nil
}

func nudge(a *cedar.Annotated, _ *cedar.NoParams, _ *cedar.Rand) error {
	for i, b := range a.Boxes {
		a.Boxes[i].X1, a.Boxes[i].Y2 = b.X1+1, 2*b.Y2-b.Y1
	}
	for n := range a.Masks.Count {
		a.Masks.Plane(n)[a.Masks.Width-1] = uint8(n + 1)
	}
	for _, points := range a.Keypoints.Objects {
		for i, p := range points {
			points[i].X, points[i].Y = p.X+p.Visibility, p.Y+1
		}
	}
	return nil
}

func main() { plugin.Serve() }
