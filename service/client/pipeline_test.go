package client

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/service/link"
	"github.com/cedar-engine/cedar-engine/service/session"
	"github.com/cedar-engine/cedar-engine/service/wire"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.checks", "30")) // The command line overrides it.
	firstPause, pointEvery = time.Microsecond, time.Millisecond
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// flaky is a server that runs real sessions, and ends each after it has sent a given number of bytes.
type flaky struct {
	wire.Account
	reason wire.Reason

	mu   sync.Mutex
	cuts []int64 // for the jobs to come; later ones are never cut
	jobs int
}

func (f *flaky) Enter(ctx context.Context, _ wire.Caller, serve func(context.Context, wire.Account) error) error {
	return serve(ctx, f)
}

func (f *flaky) plan(cuts []int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cuts, f.jobs = cuts, 0
}

func (f *flaky) Run(ctx context.Context, _ wire.Request, accept func(string) (*wire.Session, error)) error {
	f.mu.Lock()
	job, cut := f.jobs, int64(1<<62)
	if f.jobs++; job < len(f.cuts) {
		cut = f.cuts[job]
	}
	f.mu.Unlock()
	client, err := accept(fmt.Sprint(job))
	if err != nil {
		return err
	}
	var host session.Host
	if client.Memory != nil {
		host.Memory = arena.New(client.Memory)
		defer host.Memory.Close()
	}
	ours, theirs := net.Pipe()
	go func() {
		_, _ = io.Copy(ours, client)
		ours.Close()
	}()
	go func() {
		_, _ = io.CopyN(client, ours, cut)
		ours.Close()
	}()
	if err := session.Serve(ctx, theirs, host); err != nil {
		return err
	}
	return wire.Errorf(f.reason, "cut")
}

func (f *flaky) listen(t *testing.T) Config {
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	listener, server := must(link.Listen("127.0.0.1:0", false, false)), link.NewServer(nil, wire.MaxMessage)
	memorySocket, _ := wire.ListenForMemory() // Other systems have none.
	wire.Register(server, f, memorySocket)
	go server.Serve(listener) //nolint:errcheck // It ends with the test.
	t.Cleanup(server.Stop)
	return Config{Address: listener.Addr().String(), Patience: time.Minute, Log: slog.New(slog.DiscardHandler)}
}

func document(t *testing.T, steps string) session.Document {
	var rows strings.Builder
	for n := range 13 {
		fmt.Fprintf(&rows, "{\"tokens\": [%s%d]}\n", strings.Repeat("7, ", n%6), n)
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "rows.jsonl"), []byte(rows.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return session.Document{Text: "source: {jsonl: {path: rows.jsonl}}\n" + steps, Path: filepath.Join(dir, "p.yaml")}
}

func describe(batch *engine.Batch, err error) string {
	if err != nil {
		return err.Error()
	}
	digest := engine.NewDigest()
	digest.Add(batch)
	return fmt.Sprint(batch.Epoch, batch.Index, batch.Size, digest)
}

func TestAJobThatIsCutAnywhereActsLikeAnEmbeddedLoader(t *testing.T) {
	server := &flaky{reason: wire.Unavailable}
	config, ctx := server.listen(t), t.Context()
	documents := []session.Document{
		document(t, "steps: [shuffle, batch: {size: 3, fields: {tokens: {pad_value: 0}}}]"),
		document(t, "lanes: 2\nsteps: [shuffle, pack: {length: 4}, batch: 2]"),
	}

	rapid.Check(t, func(t *rapid.T) {
		server.plan(rapid.SliceOfN(rapid.Int64Range(0, 20000), 0, 4).Draw(t, "cuts"))
		config.Frames = rapid.Bool().Draw(t, "frames")
		doc, steps := rapid.SampledFrom(documents).Draw(t, "document"), rapid.SampledFrom([]int64{0, 3}).Draw(t, "steps per epoch")
		want := must(engine.Open(ctx, must(doc.Parse()), engine.Options{StepsPerEpoch: steps, Workers: 1, Optimize: "none"}))
		defer want.Close()
		options := session.Options{StepsPerEpoch: steps, Workers: 1, Optimize: "none"}
		got := must(Open(ctx, config, session.OpenArguments{Document: doc, Options: options}))
		defer got.Close()

		saved := must(want.Checkpoint())
		t.Repeat(map[string]func(*rapid.T){
			"read": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "batches") {
					if got, want := describe(got.Next(ctx)), describe(want.Next(ctx)); got != want {
						t.Fatalf("got %s, want %s", got, want)
					}
					got.Release(nil)
				}
			},
			"take back": func(*rapid.T) {
				if _, _, err := got.session.next(ctx); err != nil {
					panic(err)
				}
				got.session.unread()
			},
			"seek": func(t *rapid.T) {
				epoch := rapid.Int64Range(0, 3).Draw(t, "epoch")
				want.SeekEpoch(epoch)
				if err := got.session.move(ctx, "seek", map[string]int64{"epoch": epoch}); err != nil {
					t.Fatal(err)
				}
			},
			"save": func(t *rapid.T) {
				// Lanes' states depend on the way that they were reached, so only later batches can compare them.
				saved = must(got.Checkpoint(ctx))
				epoch, batch := want.Position()
				must(0, want.Restore(saved, true))
				if e, b := want.Position(); e != epoch || b != batch {
					t.Fatalf("saved epoch %d, batch %d at epoch %d, batch %d", e, b, epoch, batch)
				}
			},
			"restore": func(t *rapid.T) {
				if got.Restore(ctx, []byte("{}"), true) == nil {
					t.Fatal("an empty checkpoint was restored")
				}
				must(0, want.Restore(saved, true))
				must(0, got.Restore(ctx, saved, true))
			},
			"count": func(t *rapid.T) {
				if got, want := must(got.Stats(ctx)), want.Stats(); got.Samples != want.Samples || got.Batches != want.Batches {
					t.Fatalf("counted %d samples in %d batches, want %d in %d", got.Samples, got.Batches, want.Samples, want.Batches)
				}
			},
		})
	})
}

func TestACheckpointIsExactAfterGivingUp(t *testing.T) {
	defer func(usual time.Duration) { pointEvery = usual }(pointEvery)
	pointEvery = time.Hour
	server := &flaky{reason: wire.Cancelled}
	config, ctx := server.listen(t), t.Context()
	for _, steps := range []string{"steps: [shuffle, batch: {size: 3, fields: {tokens: {pad_value: 0}}}]", "lanes: 2\nsteps: [shuffle, pack: {length: 4}, batch: 2]"} {
		doc := document(t, steps)
		open := func() *engine.Loader {
			return must(engine.Open(ctx, must(doc.Parse()), engine.Options{Workers: 1, Optimize: "none"}))
		}
		for cut := int64(4000); cut < 8000; cut += 700 {
			server.plan([]int64{cut})
			lost := must(Open(ctx, config, session.OpenArguments{Document: doc, Options: session.Options{Workers: 1, Optimize: "none"}}))
			want, got := open(), open()
			for _, err := lost.Next(ctx); err == nil || err == io.EOF; _, err = lost.Next(ctx) {
				lost.Release(nil)
				describe(want.Next(ctx))
			}
			state := must(lost.Checkpoint(ctx))
			if _, err := engine.MergeCheckpoints(state); err == nil || !strings.Contains(err.Error(), "lost its server") {
				t.Errorf("merging %s: %v", state, err)
			}
			must(0, got.Restore(state, true))
			for range 8 {
				if got, want := describe(got.Next(ctx)), describe(want.Next(ctx)); got != want {
					t.Fatalf("after %s: got %s, want %s", state, got, want)
				}
			}
			must(0, errors.Join(lost.Close(), want.Close(), got.Close()))
		}
	}
}

func TestAJobThatKeepsKillingItsProcessGivesUp(t *testing.T) {
	server := &flaky{reason: wire.Crashed, cuts: make([]int64, 2*maxCrashes)}
	_, err := Open(t.Context(), server.listen(t), session.OpenArguments{Document: document(t, "")})
	if err == nil || !strings.Contains(err.Error(), "died 5 times") || server.jobs != maxCrashes {
		t.Errorf("after %d jobs: %v", server.jobs, err)
	}
}

func TestOtherDataAfterARestartIsRefused(t *testing.T) {
	server, doc := &flaky{reason: wire.Unavailable}, document(t, "")
	loader := must(Open(t.Context(), server.listen(t), session.OpenArguments{Document: doc}))
	defer loader.Close()
	must(loader.Next(t.Context()))
	must(0, os.WriteFile(filepath.Join(filepath.Dir(doc.Path), "rows.jsonl"), []byte("{\"tokens\": [1]}\n{\"tokens\": [2]}"), 0o600))
	loader.session.drop()
	if _, err := loader.Next(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot resume") {
		t.Errorf("got %v", err)
	}
}

func TestReadAheadCoversTheRoundTrip(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		trip, pace time.Duration
		bytes      int64
		want       int
	}{{0, 100 * ms, 1 << 20, 1}, {48 * ms, 25 * ms, 1 << 20, 5}, {48 * ms, ms, 1 << 10, maxAhead}, {48 * ms, ms, 1 << 30, 1}} {
		if got := (&readAhead{pace: c.pace, bytes: c.bytes}).depth(c.trip); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
