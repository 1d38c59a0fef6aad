// Command serial finds what limits one rank on a large host. It runs the engine with 128 workers whose steps
// sleep, and splits a CPU profile into the parts that only one goroutine can be in at a time.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"maps"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/cedar-engine/cedar-engine/engine"
)

const workers = 128

// scenario is a pipeline. DIR in its document stands for a scratch folder, which holds the text shards.
type scenario struct {
	document string
	// perRow is the number of images or tokens in a row of a batch.
	perRow int
	// lanes and readers are how many goroutines share the work of those sections.
	lanes, readers int
	// warmEpochs fill a cache first.
	warmEpochs int
}

const (
	manyPhotos = "source: {photos: {count: 1000000000}}\ntuning: {cache: {memory: 0}}\n"
	// The cached images are small, because the few real cores have to copy them.
	cached = "source: {photos: {count: 32768}}\nsteps: [shuffle, {decode: {micros: 1000, bytes: 4096}}, {augment: {micros: 200}}, {batch: 64}]\n"
	packed = "steps: [shuffle, {tokenize: {micros: 30}}, {pack: 1024}, {batch: 32}]\ntuning: {cache: {memory: 0}}\n"
)

var scenarios = map[string]scenario{
	"images":       {document: manyPhotos + "steps: [shuffle, {decode: {micros: 1000}}, augment, {batch: 64}]", perRow: 1},
	"quick":        {document: manyPhotos + "steps: [shuffle, {decode: {micros: 200}}, augment, {batch: 64}]", perRow: 1},
	"ragged":       {document: manyPhotos + "steps: [shuffle, {decode: {micros: 1000}}, {batch: {size: 64, fields: {image: list}}}]", perRow: 1},
	"memory-cache": {document: cached, perRow: 1, warmEpochs: 2},
	"disk-cache":   {document: cached + "tuning: {cache: {memory: 0, dir: DIR/cache}}", perRow: 1, warmEpochs: 2},
	"packed":       {document: packed + "source: {lines: {path: DIR/text}}", perRow: 1024},
	"lanes":        {document: packed + "source: {lines: {path: DIR/text}}\nlanes: 4", perRow: 1024, lanes: 4},
	"streamed":     {document: packed + "source: {lines: {path: DIR/text, stream: true}}", perRow: 1024, readers: 8},
}

// result counts in images or tokens.
type result struct {
	PerSecond float64 `json:"per_second"`
	// Nanoseconds is the CPU time of one in each section, for each goroutine that shares it.
	Nanoseconds map[string]float64 `json:"nanoseconds"`
}

func main() {
	name := flag.String("scenario", "images", strings.Join(slices.Sorted(maps.Keys(scenarios)), ", "))
	span := flag.Duration("span", 2*time.Second, "how long to measure")
	keep := flag.String("profile", "", "a file to save the profile in")
	flag.Parse()
	s, ok := scenarios[*name]
	if !ok {
		log.Fatalf("there is no scenario %q", *name)
	}
	var profile bytes.Buffer
	r, err := s.measure(*span, &profile)
	if err == nil && *keep != "" {
		err = os.WriteFile(*keep, profile.Bytes(), 0o666)
	}
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(r)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (s scenario) measure(span time.Duration, profile *bytes.Buffer) (r result, err error) {
	dir, err := os.MkdirTemp("", "serial")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	l, err := s.open(dir)
	if err != nil {
		return r, err
	}
	defer l.Close()
	warm := time.Now().Add(span / 4)
	_, err = train(l, func() bool {
		epoch, _ := l.Position()
		return epoch < int64(s.warmEpochs) || time.Now().Before(warm)
	})
	if err = errors.Join(err, pprof.StartCPUProfile(profile)); err != nil {
		return r, err
	}
	start := time.Now()
	rows, err := train(l, func() bool { return time.Since(start) < span })
	units := float64(rows * s.perRow)
	r.PerSecond = units / time.Since(start).Seconds()
	pprof.StopCPUProfile()
	if err != nil {
		return r, err
	}
	if s.warmEpochs > 0 && l.Stats().Cache.Hits < int64(rows) {
		return r, errors.New("the samples did not come from the cache")
	}
	if r.Nanoseconds, err = split(profile.Bytes()); err != nil {
		return r, err
	}
	shared := map[string]int{feederSection: s.lanes, readerSection: s.readers}
	for name := range r.Nanoseconds {
		r.Nanoseconds[name] /= units * float64(max(shared[name], 1))
	}
	return r, nil
}

func (s scenario) open(dir string) (*engine.Loader, error) {
	if err := os.Setenv("CEDAR_CACHE_DIR", dir); err != nil {
		return nil, err
	}
	if strings.Contains(s.document, "DIR/text") {
		if err := writeText(dir + "/text"); err != nil {
			return nil, err
		}
	}
	doc, err := engine.Parse([]byte(strings.ReplaceAll(s.document, "DIR", dir)), "serial.yaml")
	if err != nil {
		return nil, fmt.Errorf("the scenario: %w", err)
	}
	options := engine.Options{Workers: workers, Memory: 8 << 30, WorldSize: 1, Epochs: 1 << 30, Log: slog.New(slog.DiscardHandler)}
	return engine.Open(context.Background(), doc, options, provider())
}

// train takes batches as fast as they come, and returns the number of their rows.
func train(l *engine.Loader, more func() bool) (rows int, err error) {
	for more() {
		batch, err := l.Next(context.Background())
		if err == io.EOF {
			continue
		}
		if err != nil {
			return rows, err
		}
		rows += batch.Size
		batch.Release()
	}
	return rows, nil
}
