package deferred

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/internal/pillow"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/drawn"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/image"
)

var (
	fastJPEG      = sync.OnceValue(func() bool { return image.Supported().FastJPEG })
	errOtherJPEGs = errors.New("this build has no libjpeg-turbo, so its pixels are not Pillow's")
)

// span is an offset in a buffer, and a length.
type span [2]int

func (s span) in(buffer []byte) ([]byte, error) {
	offset, size := s[0], s[1]
	if offset < 0 || size < 0 || offset > len(buffer) || size > len(buffer)-offset {
		return nil, fmt.Errorf("%d bytes at %d are outside a buffer of %d", size, offset, len(buffer))
	}
	return buffer[offset:][:size:size], nil
}

// fileIn returns a file that the engine decodes as Pillow does.
func (s span) fileIn(input []byte) ([]byte, error) {
	if !fastJPEG() {
		return nil, errOtherJPEGs
	}
	file, err := s.in(input)
	if err == nil && !pillow.DecodesAlike(file) {
		return nil, pillow.ErrUnlike
	}
	return file, err
}

type operation struct {
	drawn.Op
	// Data is where its values lie in the input.
	Data span `json:"data"`
}

type job struct {
	File       span        `json:"file"`
	Operations []operation `json:"operations"`
	// Shape is what the worker has told the library that the result has.
	Shape  []int `json:"shape"`
	Result span  `json:"result"`
}

func resultsEnd(jobs []job) (end int) {
	for _, j := range jobs {
		end = max(end, j.Result[0]+j.Result[1])
	}
	return end
}

func computeAll(jobs []job, input, output []byte, threads int) []string {
	failures := make([]string, len(jobs))
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < len(jobs); i = int(taken.Add(1)) - 1 {
			if err := jobs[i].compute(input, output); err != nil {
				failures[i] = err.Error()
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(threads, len(jobs)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return failures
}

func (j *job) compute(input, output []byte) error {
	file, err := j.File.fileIn(input)
	if err != nil {
		return err
	}
	ops := make([]drawn.Op, len(j.Operations))
	for i, o := range j.Operations {
		ops[i] = o.Op
		if o.Data == (span{}) {
			continue
		}
		if ops[i].Values, err = o.Data.in(input); err != nil {
			return err
		}
	}
	return drawn.Apply(file, ops, func(dtype record.DType, shape record.Shape) ([]byte, error) {
		if !slices.Equal(shape.Slice(), j.Shape) || shape.Len()*dtype.Size() != j.Result[1] {
			return nil, fmt.Errorf("the result is %s of %v, and not %d bytes of %v", dtype, shape.Slice(), j.Result[1], j.Shape)
		}
		return j.Result.in(output)
	})
}
