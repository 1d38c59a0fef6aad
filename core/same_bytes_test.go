package core_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cedar-engine/cedar-engine/core"
)

// Random pipelines must give the same batches under any settings, and however often they are stopped.
func TestSettingsAndStopsChangeNothing(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{
			"shuffle", "add", "costly", "costly", "noise", "crop", "keep_id", "keep_x", "coin", "copies", "pairs",
			"{both: {steps: [crop, noise]}}",
		}), 0, 6).Draw(t, "steps")
		if size := rapid.IntRange(0, 9).Draw(t, "batch"); size > 0 {
			steps = append(steps, fmt.Sprintf("{batch: {size: %d, pad: %v, drop_last: %v}}", size, rapid.Bool().Draw(t, "pad"), rapid.Bool().Draw(t, "drop")))
			steps = append(steps, []string{"mix"}[:rapid.IntRange(0, 1).Draw(t, "mix")]...)
		}
		base := fmt.Sprintf("source: {numbers: {n: %d, width: %d}}\nsteps: [%s]\non_error: {skip: {max_fraction: 1}}\n",
			rapid.IntRange(1, 60).Draw(t, "samples"), rapid.SampledFrom([]int{3, 600, 3000}).Draw(t, "width"), strings.Join(steps, ", "))
		bad := rapid.SampledFrom([]string{"none", "s2", "s11"}).Draw(t, "bad")
		newWorld := func() *world {
			return &world{before: func(step, key string) error {
				if key == bad && step == "costly" {
					return errors.New("bad sample")
				}
				return nil
			}}
		}

		plain, err := newWorld().try(t, base, core.Options{Workers: 1, Optimize: "none"})
		var want []string
		for ends := 0; ends < 3; {
			var b *core.Batch
			if err == nil || err == io.EOF {
				b, err = plain.Next(context.Background())
			}
			if err != nil && strings.Contains(err.Error(), "drop_last would leave") {
				return // Too few samples were drawn for one batch.
			} else if err != io.EOF {
				check(t, err)
			}
			if want = append(want, digest(b)); b == nil {
				ends++
			}
		}

		start := func() *core.Loader {
			cache := rapid.SampledFrom([]string{"{}", "{memory: 40KB}", fmt.Sprintf("{memory: 0, dir: %q, disk: 200KB}", dir)}).Draw(t, "cache")
			list := rapid.SliceOfN(rapid.SampledFrom([]string{"reorder", "fuse", "cache", "prefetch"}), 0, 6).Draw(t, "optimize")
			return newWorld().open(t, base+"tuning: {cache: "+cache+"}", core.Options{
				Workers: rapid.SampledFrom([]int{1, 2, 7}).Draw(t, "workers"), Optimize: strings.Join(list, ","),
				Memory: rapid.SampledFrom([]int64{0, 0, 50_000}).Draw(t, "memory"),
			})
		}
		l := start()
		for i := range want {
			if rapid.IntRange(0, 15).Draw(t, "stop") == 7 {
				state := checkpoint(t, l)
				check(t, l.Close())
				l = start()
				check(t, l.Restore(state, true))
				if again := checkpoint(t, l); string(again) != string(state) {
					t.Fatalf("saved\n%s\nand after loading it\n%s", state, again)
				}
			}
			if got := digest(next(t, l)); got != want[i] {
				t.Fatalf("step %d differs", i)
			}
		}
		check(t, l.Close())
		if stats := l.Stats(); stats.MemoryBytes != stats.Cache.MemoryBytes {
			t.Fatalf("%d bytes are still charged", stats.MemoryBytes-stats.Cache.MemoryBytes)
		}
	})
}
