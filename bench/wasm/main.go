// Command wasm measures what it costs to cross into a Wasm guest and to meter it. Run it from the
// repository's root, with cargo installed:
//
//	go run ./bench/wasm
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/wasmhost"
)

const guestDir = "bench/wasm/guest"

type bench struct {
	ctx    context.Context
	module []byte
	plugin *wasmhost.Plugin
	table  *tabwriter.Writer
}

func main() {
	runtime.LockOSThread() // Times are this thread's CPU time.
	build := exec.Command("cargo", "build", "--quiet", "--release", "--target=wasm32-unknown-unknown", "--target-dir=target")
	build.Dir, build.Stderr = guestDir, os.Stderr
	check(build.Run())
	ctx, cancel := context.WithCancel(context.Background()) // Like the executor's, it has to be watched.
	defer cancel()
	b := bench{ctx: ctx, module: must(os.ReadFile(guestDir + "/target/wasm32-unknown-unknown/release/guest.wasm"))}
	b.plugin = must(wasmhost.Load(ctx, b.module, wasmhost.Options{}))
	b.table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(b.table, "case\tresult\tCPU time")
	b.metering()
	b.crossing()
	b.fusion()
	b.restoring()
	check(b.table.Flush())
	check(b.plugin.Close())
}

func (b *bench) metering() {
	var sum float64
	for _, work := range []struct {
		name  string
		input record.Field
		times int64
	}{{"blur", photo(), 4}, {"solarize", photo(), 200}, {"split", prose(), 10}} {
		params := op.Params{"times": work.times}
		operator := b.operator(work.name)
		metered := b.runner(b.bind(work.name, 0, params).Kernel, work.input, 1)
		r := compare(metered, unmetered(b.module, operator, work.times, work.input))
		b.row("metering: "+work.name, r, float64(work.times))
		sum += r.ratio
	}
	fmt.Fprintf(b.table, "metering: mean\t%.2fx\t\n", sum/3)
}

func (b *bench) crossing() {
	tokens := record.Field{Name: "tokens", Value: record.NewTensor(make([]int32, 32), 32)}
	for _, n := range []int{256, 16} {
		small := b.runner(b.bind("keep_tokens", 0, nil).Kernel, tokens, n)
		fmt.Fprintf(b.table, "do nothing: 128 B, chunks of %d\t%.2f µs\t\n", n, compare(small, small).a/float64(n))
	}
	// The peer copies each of the same images once, into a pooled buffer. One image stays in the cache.
	memcpy := op.Each("memcpy", func(c *op.Chunk, it *op.Item) error {
		it.Fields[0].Value = it.Fields[0].Value.CloneWith(c.Alloc)
		return nil
	})
	for _, n := range []int{1, 64} {
		r := compare(b.runner(b.bind("keep_image", 0, nil).Kernel, photo(), n), b.runner(memcpy, photo(), n))
		b.row(fmt.Sprintf("do nothing: 150 KB, chunks of %d, against memcpy", n), r, float64(n))
	}
}

func (b *bench) fusion() {
	const images = 16
	for _, name := range []string{"cutout", "invert"} {
		var steps []*op.Step
		for i := range 5 {
			steps = append(steps, b.bind(name, i, nil))
		}
		fused, _ := steps[0].Fuser.Fuse(steps)
		apart := op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
			for _, step := range steps {
				check(step.Kernel.Run(ctx, c))
				c.Memory.(*pool).sweep()
			}
			return nil
		})
		r := compare(b.runner(apart, photo(), images), b.runner(fused.Kernel, photo(), images))
		b.row("five of "+name+", unfused against fused", r, images)
	}
}

func (b *bench) row(name string, r result, per float64) {
	fmt.Fprintf(b.table, "%s\t%.2fx\t%.1f µs against %.1f\n", name, r.ratio, r.a/per, r.b/per)
}

func (b *bench) operator(name string) int {
	return slices.IndexFunc(b.plugin.Provider().Operators, func(o op.Operator) bool { return o.Spec.Name == name })
}

func (b *bench) bind(name string, number int, params op.Params) *op.Step {
	cfg := op.Config{ID: fmt.Sprint(name, number), Params: params, In: record.Schema{Open: true}}
	return must(b.plugin.Provider().Operators[b.operator(name)].Bind(cfg))
}

// runner returns a function that runs a kernel on a chunk of n copies of a field.
func (b *bench) runner(kernel op.Kernel, field record.Field, n int) func() {
	memory := &pool{}
	c := &op.Chunk{Items: make([]op.Item, n), Memory: memory}
	inputs := make([]record.Field, n)
	for i := range inputs {
		inputs[i] = record.Field{Name: field.Name, Value: field.Value.Clone()}
		c.Items[i].Key = fmt.Sprint("part-00017.jsonl:", i)
	}
	return func() {
		for i := range inputs {
			c.Items[i].Fields = append(c.Items[i].Fields[:0], inputs[i])
		}
		memory.sweep()
		check(kernel.Run(b.ctx, c))
		check(c.Items[n-1].Err)
	}
}

func photo() record.Field {
	pixels := make([]uint8, 224*224*3)
	must(rand.NewChaCha8([32]byte{}).Read(pixels))
	return record.Field{Name: "image", Value: record.NewTensor(pixels, 224, 224, 3)}
}

func prose() record.Field {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("a of the and with their model before samples pipeline training optimizer augmentation café")
	var text strings.Builder
	for text.Len() < 100_000 {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	return record.Field{Name: "text", Value: record.NewString(text.String())}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
