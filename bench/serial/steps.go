package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// The steps ask for as much memory as real ones, and do not touch it.
const (
	fileBytes, scratchBytes, croppedBytes = 110_000, 500 * 375 * 3, 224 * 224 * 3

	meanTokens, bytesPerToken  = 128, 4
	textShards, shardDocuments = 16, 16_000
)

// photos is a source that costs nothing.
type photos struct{ count int64 }

func (p photos) Info() op.DatasetInfo {
	return op.DatasetInfo{Len: p.count, Schema: record.Schema{Open: true}}
}

func (photos) Close() error { return nil }

func (photos) Version(_ context.Context, index int64) (string, error) {
	return strconv.FormatInt(index, 10), nil
}

func (photos) Read(_ context.Context, c *op.Chunk, _ func(string) bool) error {
	for it := range c.Live() {
		it.Key = strconv.FormatInt(it.Index, 10)
		it.Set("image", c.Tensor(record.Uint8, record.NoRole, record.Dims(fileBytes)))
		it.Set("label", record.NewScalar(it.Index%1000))
	}
	return nil
}

func writeText(dir string) error {
	random := rand.New(rand.NewPCG(0, 0))
	var text []byte
	for range shardDocuments {
		text = append(text, bytes.Repeat([]byte("word"), 1+random.IntN(2*meanTokens))...)
		text = append(text, '\n')
	}
	err := os.Mkdir(dir, 0o777)
	for shard := 0; shard < textShards && err == nil; shard++ {
		err = os.WriteFile(fmt.Sprintf("%s/%d.txt", dir, shard), text, 0o666)
	}
	return err
}

// sleeping is a step that sleeps for each sample, and then calls f on it.
func sleeping(spec op.Spec, f func(c *op.Chunk, it *op.Item, bytes int)) op.Operator {
	spec.Kind = op.Map
	spec.Params = []op.Param{{Name: "micros", Type: op.Int, Default: 0}, {Name: "bytes", Type: op.Int, Default: croppedBytes}}
	return op.Operator{Spec: spec, Code: spec.Name, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		cost, size := time.Duration(cfg.Params.Int("micros"))*time.Microsecond, cfg.Params.Int("bytes")
		step.Kernel = op.KernelFunc(func(_ context.Context, c *op.Chunk) error {
			time.Sleep(cost * time.Duration(len(c.Items)))
			for it := range c.Live() {
				f(c, it, size)
			}
			return nil
		})
		return step, nil
	}}
}

func decode(c *op.Chunk, it *op.Item, bytes int) {
	c.Alloc(scratchBytes)
	it.Set("image", c.Tensor(record.Uint8, record.NoRole, record.Dims(bytes-int(it.Index%64))))
}

func augment(c *op.Chunk, it *op.Item, _ int) {
	it.Set("image", c.Output(it, "image", record.Float32, record.NoRole, record.Dims(3, 224, 224)))
}

func tokenize(c *op.Chunk, it *op.Item, _ int) {
	it.Set("tokens", c.Tensor(record.Int64, record.Tokens, record.Dims(len(it.Get("text").Data)/bytesPerToken)))
}

func provider() op.Provider {
	image := []op.Port{{Field: "image"}}
	tokens := []op.Port{{Field: "tokens", Type: record.TensorType(record.Int64, record.Tokens, record.AnyDim)}}
	source := op.Spec{Name: "photos", Kind: op.Reader, Writes: image, Opaque: true, Params: []op.Param{{Name: "count", Type: op.Int, Required: true}}}
	open := func(_ context.Context, params op.Params, _ op.Env) (op.Dataset, error) {
		return photos{int64(params.Int("count"))}, nil
	}
	return op.Provider{
		Sources: []op.Source{{Spec: source, Open: open}},
		Operators: []op.Operator{
			sleeping(op.Spec{Name: "decode", Reads: image, Writes: image, Traits: op.Traits{Deterministic: true, Cost: 10}}, decode),
			sleeping(op.Spec{Name: "augment", Reads: image, Writes: image}, augment),
			sleeping(op.Spec{Name: "tokenize", Reads: []op.Port{{Field: "text"}}, Writes: tokens}, tokenize),
		},
	}
}
