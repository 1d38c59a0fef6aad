package augment

import (
	"math"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/record"
)

func padBy(n int) use { return step("image.pad", params{"padding": []int{n, 0, 0, 0}}) }

func TestBranchesAreTakenWithTheirOdds(t *testing.T) {
	const n = 4000
	for _, c := range []struct {
		use
		want [4]float64 // by the width added
	}{
		{step("random_apply", params{"p": 0.8}, padBy(1)), [4]float64{0.2, 0.8}},
		{step("random_apply", params{"p": 0}, padBy(1)), [4]float64{1}},
		{step("random_apply", params{"p": 1}, padBy(1)), [4]float64{0, 1}},
		{step("random_choice", nil, padBy(1), padBy(2)), [4]float64{0, 0.5, 0.5}},
		{step("random_choice", params{"p": []int{1, 0, 3}}, padBy(1), padBy(2), padBy(3)), [4]float64{0, 0.25, 0, 0.75}},
		{step("random_apply", nil, step("random_apply", nil, padBy(1))), [4]float64{0.75, 0.25}},
	} {
		var got [4]float64
		for _, it := range c.run(t, sampleOf(noise(formats[0], 1, 1)), n) {
			got[it.Get("image").Shape.Dim(1)-1] += 1.0 / n
		}
		if !slices.EqualFunc(got[:], c.want[:], func(a, b float64) bool { return math.Abs(a-b) < 0.025 && (a == 0) == (b == 0) }) {
			t.Errorf("%v: got %v, want %v", c.use, got, c.want)
		}
	}
}

func TestCompositesTakeTheirTraitsFromTheirChildren(t *testing.T) {
	s, grey := sampleOf(noise(formats[0], 4, 4)), step("image.random_grayscale", nil)
	if b := step("random_apply", nil, grey).mustBind(t, s); !b.Pointwise || b.Crops || b.Deterministic || !b.Out.Equal(schemaOf(s)) {
		t.Errorf("random_apply is %+v", b)
	}
	b := step("random_choice", nil, grey, padBy(1)).mustBind(t, s)
	if b.Pointwise || b.Out.String() != "{image: u8[4,?,3]}" || !slices.Equal(slices.Concat(b.Reads, b.Writes), []string{"image", "image"}) {
		t.Errorf("random_choice is %+v", b)
	}
	if b := step("views", nil, padBy(1)).mustBind(t, s); !b.Deterministic || b.Out.String() != "{image_0: u8[4,5,3], image_1: u8[4,5,3]}" {
		t.Errorf("views is %+v", b)
	}
}

func TestAChildsFailureNamesTheChild(t *testing.T) {
	for _, u := range []use{step("random_apply", params{"p": 1}, padBy(-9)), step("views", nil, padBy(-9))} {
		bound, err := u.bind("outer", record.Schema{Open: true})
		if err != nil {
			t.Fatal(err)
		}
		if it := runSeeds(t, bound.Kernel, sampleOf(noise(formats[0], 4, 4)), 1)[0]; it.Err == nil || it.FailedStep != "outer/0" {
			t.Errorf("%s: step %q failed with %v", u.name, it.FailedStep, it.Err)
		}
	}
}

func TestEachViewHasItsOwnRandomStream(t *testing.T) {
	s := sampleOf(noise(formats[2], 4, 4), record.Field{Name: "label", Value: record.NewScalar(int64(7))})
	two, three := step("views", nil, jitterAll).run(t, s, 20), step("views", params{"count": 3}, jitterAll).run(t, s, 20)
	seen := map[string]bool{}
	for i, it := range three {
		for _, name := range []string{"image_0", "image_1", "image_2"} {
			seen[string(it.Get(name).Data)] = true
		}
		if !it.Get("image_1").Equal(*two[i].Get("image_1")) || it.Get("label") == nil || it.Get("image") != nil {
			t.Fatalf("a third view changed the others, or the fields are wrong: %v", schemaOf(it.Sample))
		}
	}
	if len(seen) != 60 {
		t.Errorf("only %d of 60 views differ", len(seen))
	}
}

func TestAnUnchangedViewSharesTheOriginal(t *testing.T) {
	s := sampleOf(noise(formats[0], 4, 4))
	it := step("views", params{"names": "same", "keep": true}, step("image.random_grayscale", params{"p": 0})).run(t, s, 1)[0]
	if view, original := it.Get("image_same"), it.Get("image"); &view.Data[0] != &original.Data[0] || !view.Shared || !original.Shared {
		t.Error("the view is a copy, or may be written to")
	}
}
