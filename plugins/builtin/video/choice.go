package video

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/element"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/media"
)

// The words that the parameter start takes.
const startRandom, startCenter = "random", "center"

const millisecond = 1e-3

// timeline says when each frame of a file starts to be shown, in seconds, and then when the last one ends.
type timeline interface {
	Len() int
	Time(n int) float64
	End() float64
}

// choice is which frames of a file a step wants. The zero value wants all.
type choice struct {
	frames, stride int
	fps            float64
	uniform        bool
	start          string // a word, or empty for first
	first          int
	indices        []int
	times          string // a field
	sound          bool
}

func countParam(name, doc string) op.Param {
	return op.Param{Name: name, Type: op.Int, Min: new(1.0), Max: new(float64(media.MaxFrames)), Doc: doc}
}

func choiceParams() []op.Param {
	return []op.Param{
		countParam("frames", "The length of the clip. A file that is too short repeats its last frame."),
		countParam("stride", "Take one frame in that many. By default 1."),
		{Name: "fps", Type: op.Float, Min: new(1e-6), Doc: "In place of stride, take the frames that are on show this many times a second."},
		{Name: "start", Type: op.Any, Doc: "Where the clip starts: random, center or a frame number. By default 0."},
		{Name: "uniform", Type: op.Bool, Default: false, Doc: "Spread the frames evenly over the whole file, from the first to the last."},
		{Name: "indices", Type: op.Ints, Doc: "Take exactly these frames. A negative number counts from the end."},
		{Name: "times", Type: op.String, Doc: "Take the frames that are on show at the seconds in this field, by the file's own clock."},
	}
}

func newChoice(p op.Params) (choice, error) {
	c := choice{
		frames: p.Int("frames"), stride: max(p.Int("stride"), 1), fps: p.Float("fps"),
		uniform: p.Bool("uniform"), indices: p.Ints("indices"), times: p.String("times"), sound: p.Bool("sound"),
	}
	given := func(name string) bool { return p.Has(name) && (name != "uniform" || c.uniform) }
	for _, names := range [][]string{
		{"times", "indices", "frames", "stride", "fps", "start", "uniform"}, {"indices", "frames", "stride", "fps", "start", "uniform"},
		{"uniform", "stride", "fps", "start"}, {"fps", "stride"},
	} {
		if other := slices.IndexFunc(names[1:], given); other >= 0 && given(names[0]) {
			return c, op.BadParam(names[0], "cannot go with %s; give only one of the two", names[1+other])
		}
	}
	switch start := p["start"]; start {
	case nil:
	case startRandom, startCenter:
		c.start = p.String("start")
	default:
		number, _ := op.Param{Type: op.Int}.Convert(start)
		first, isNumber := number.(int64)
		if !isNumber || first < 0 {
			return c, op.BadParam("start", "must be random, center or a frame number from 0, not %v; for seconds, or a place that "+
				"differs by sample, put the time of each frame in a field and name that in `times`", start)
		}
		c.first = int(first)
	}
	switch {
	case c.frames == 0 && (c.uniform || c.start != ""):
		return c, op.BadParam("frames", "is needed with uniform, and with a start of random or center")
	case p.Has("indices") && len(c.indices) == 0:
		return c, op.BadParam("indices", "must hold at least one frame number")
	case p.Has("times") && c.times == "":
		return c, op.BadParam("times", "must name a field")
	}
	return c, nil
}

// all reports whether every frame is wanted.
func (c choice) all() bool {
	return c.frames == 0 && c.stride == 1 && c.fps == 0 && c.first == 0 && c.indices == nil && c.times == ""
}

// length is the number of frames, or record.AnyDim if the parameters do not tell.
func (c choice) length(in record.Schema) int {
	if t, _ := in.Lookup(c.times); c.times != "" && t.Kind == record.Tensor && len(t.Shape) == 1 {
		return t.Shape[0]
	}
	if n := max(c.frames, len(c.indices)); n > 0 {
		return n
	}
	return record.AnyDim
}

// pick lists the numbers of the clip's frames.
func (c choice) pick(t timeline, it *op.Item, rng *op.Rand) ([]int, error) {
	n := t.Len()
	switch {
	case c.times != "":
		return framesAt(t, it, c.times)
	case c.indices != nil:
		picked := slices.Clone(c.indices)
		for i, index := range picked {
			if index < -n || index >= n {
				return nil, fmt.Errorf("`indices` has the frame %d, but the file has %d frames", index, n)
			}
			picked[i] = (index + n) % n
		}
		return picked, nil
	case c.uniform:
		picked := make([]int, c.frames)
		for i := range picked {
			picked[i] = int(math.RoundToEven(float64(i*(n-1)) / float64(max(c.frames-1, 1))))
		}
		return picked, nil
	case c.first >= n:
		return nil, fmt.Errorf("`start` is frame %d, but the file has %d frames", c.first, n)
	}
	return c.clip(t, c.firstFrame(t, rng))
}

func (c choice) firstFrame(t timeline, rng *op.Rand) int {
	if c.start == "" {
		return c.first
	}
	latest := max(t.Len()-1-(c.frames-1)*c.stride, 0)
	if c.fps > 0 {
		latest = frameAt(t, t.End()-float64(c.frames-1)/c.fps-rounding(t)-2*slack(t.End()))
	}
	if c.start == startCenter {
		return latest / 2
	}
	return rng.Below(latest + 1)
}

// clip lists the frames from first on, at the stride or the rate.
func (c choice) clip(t timeline, first int) ([]int, error) {
	count := c.frames
	if count == 0 && c.fps == 0 {
		count = (t.Len()-1-first)/c.stride + 1
	} else if count == 0 {
		ticks := math.Ceil((t.End() - t.Time(first) - rounding(t) - slack(t.End())) * c.fps)
		if ticks > media.MaxFrames {
			return nil, fmt.Errorf("at that `fps` the file has %.0f frames, but the limit is %d; lower it, or set `frames`", ticks, media.MaxFrames)
		}
		count = max(int(ticks), 1)
	}
	picked := make([]int, count)
	for i := range picked {
		picked[i] = min(first+i*c.stride, t.Len()-1)
		if c.fps > 0 && i > 0 {
			picked[i] = frameAt(t, t.Time(first)+float64(i)/c.fps+rounding(t))
		}
	}
	return picked, nil
}

// slack is how much too early a time may be and still mean the frame that starts there. It covers one that
// has been stored as float32.
func slack(seconds float64) float64 { return 1e-9 + float64(math.Abs(seconds)*0x1p-23) }

// rounding is the error in the distance between two frames. Matroska stores milliseconds, so at the file's own
// rate a frame may seem to come too late.
func rounding(t timeline) float64 {
	whole := func(seconds float64) bool { return math.Abs(math.Remainder(seconds, millisecond)) < 1e-9 }
	last := t.Len() - 1
	if last > 1 && whole(t.Time(1)) && whole(t.Time(2)) && whole(t.Time(last)) && !whole((t.Time(last)-t.Time(0))/float64(last)) {
		return millisecond
	}
	return 0
}

// frameAt returns the frame on show, or the first or the last for a time outside the file.
func frameAt(t timeline, seconds float64) int {
	seconds += slack(seconds)
	return max(sort.Search(t.Len(), func(n int) bool { return t.Time(n) > seconds })-1, 0)
}

// leadOf is how long before a frame a time from a table already means that frame. The file or the table may have
// rounded it, to milliseconds in Matroska and in many a CSV file, and the frame before would be a whole frame off.
func leadOf(t timeline) float64 {
	return min(millisecond, (t.End()-t.Time(0))/float64(t.Len())/4)
}

func framesAt(t timeline, it *op.Item, field string) ([]int, error) {
	v, err := it.Need(field)
	if err != nil {
		return nil, err
	}
	times, ok := appendNumbers(nil, *v)
	if !ok || len(times) == 0 {
		return nil, fmt.Errorf("field %q is %s, but `times` needs one or more seconds there, as float32, float64, int32 or int64", field, v.Type())
	}
	picked, lead := make([]int, len(times)), leadOf(t)
	for i, seconds := range times {
		if !(seconds+slack(seconds)+lead >= t.Time(0) && seconds-slack(seconds)-lead <= t.End()) || math.IsInf(seconds, 0) {
			return nil, fmt.Errorf("field %q has the time %g s, but the file runs from %g to %g s", field, seconds, t.Time(0), t.End())
		}
		picked[i] = frameAt(t, seconds+lead)
	}
	return picked, nil
}

func appendNumbers(to []float64, v record.Value) (_ []float64, ok bool) {
	switch {
	case v.Kind == record.List:
		for _, item := range v.Items {
			if to, ok = appendNumbers(to, item); !ok {
				return nil, false
			}
		}
		return to, true
	case v.Kind != record.Tensor || v.Shape.Rank() > 1:
	case slices.Contains([]record.DType{record.Float32, record.Float64, record.Int32, record.Int64}, v.DType):
		for i := range v.Shape.Len() {
			to = append(to, element.Float(v, i))
		}
		return to, true
	}
	return nil, false
}
