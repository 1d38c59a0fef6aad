package fleet

import (
	"errors"
	"slices"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/internal/fleet/wire"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Of five inputs, the first and the third have failed before the request.
var partial = request{sent: []int{1, 3, 4}, failed: []int{0, 2}}

func encodeReply(t *testing.T, result wire.Result, origins ...uint32) []byte {
	t.Helper()
	var samples []record.Entry
	for _, origin := range origins {
		samples = append(samples, record.Entry{Origin: origin})
	}
	message, err := wire.Encode(result, samples, record.NewAligned)
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func TestAReplyIsPutInTermsOfTheTasksInputs(t *testing.T) {
	answer, err := partial.decodeReply(encodeReply(t, wire.Result{Failed: []int{0}, Held: []int{2}}, 1, 2), true)
	if err != nil {
		t.Fatal(err)
	}
	out := answer.output
	if len(out.Samples) != 2 || out.Samples[0].Origin != 3 || out.Samples[1].Origin != 4 {
		t.Errorf("the samples are %v, not those of inputs 3 and 4", out.Samples)
	}
	if !slices.Equal(out.Failed, []int{0, 1, 2}) || !slices.Equal(out.Cached, []int{4}) {
		t.Errorf("failed: %v, cached: %v", out.Failed, out.Cached)
	}
}

func TestAReplyMustFitItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		result   wire.Result
		origins  []uint32
		oneToOne bool
		want     error
	}{
		"filtered and multiplied": {origins: []uint32{0, 0, 2}},
		"a sample is missing":     {origins: []uint32{0, 2}, oneToOne: true, want: errMisfit},
		"made and failed":         {result: wire.Result{Failed: []int{1}}, origins: []uint32{0, 1, 2}, oneToOne: true, want: errMisfit},
		"out of order":            {origins: []uint32{1, 0}, want: errMisfit},
		"an unknown sample":       {origins: []uint32{3}, want: errMisfit},
		"an unknown failure":      {result: wire.Result{Failed: []int{-1}}, want: errMisfit},
		"an unknown cache entry":  {result: wire.Result{Held: []int{3}}, want: errMisfit},
		"other data":              {result: wire.Result{Unproven: true}, want: errOtherData},
	} {
		if _, err := partial.decodeReply(encodeReply(t, c.result, c.origins...), c.oneToOne); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
