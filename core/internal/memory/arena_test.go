package memory

import (
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

func TestSweepKeepsOnlyWhatFieldsPointInto(t *testing.T) {
	a := Arena{Pool: &Pool{MaxIdle: 1 << 30}, Budget: &Budget{}}
	kept, freed := a.Alloc(1<<20), a.Alloc(1<<20)
	items := []op.Item{{}, {Dropped: true}}
	items[0].Set("tail", record.NewList([]record.Value{record.NewBytes(kept[1<<20-1:])}))
	items[1].Set("all", record.NewBytes(freed))
	a.Sweep(items)
	if used := a.Budget.Used(); used != 1<<20 || !Within(a.Alloc(1<<20-5), freed) {
		t.Errorf("%d bytes in use, or the free buffer was not reused", used)
	}
	if peak := a.Reset(); peak != 2<<20 || a.Budget.Used() != 0 {
		t.Errorf("a peak of %d, and %d still in use", peak, a.Budget.Used())
	}
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	a := Arena{Pool: &Pool{MaxIdle: 1 << 30}, Budget: &Budget{}}
	if n := testing.AllocsPerRun(100, func() {
		for _, size := range []int{8, 5000, 110_000, 562_500} {
			a.Alloc(size)
		}
		a.Sweep(nil)
		a.Reset()
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestClassesFitTheirSizes(t *testing.T) {
	for n := 1; n < 1<<40; n += n/7 + 1 {
		class, size := classOf(n)
		if again, _ := classOf(size); size < n || (n > 4096 && size > n+n/4) || again != class {
			t.Errorf("%d bytes get class %d of %d bytes, which maps back to %d", n, class, size, again)
		}
	}
}

func TestLoadersShareOneRation(t *testing.T) {
	whole, a, b := &Budget{Limit: 400}, &Budget{Limit: 320}, &Budget{Limit: 400}
	if !a.Reserve(70) || a.Reserve(11) {
		t.Fatal("a's ration is not 80")
	}
	leave := a.Join(whole)
	defer b.Join(whole)()
	if b.Reserve(31) || !b.Reserve(30) || a.Reserve(1) {
		t.Error("the shared ration is not 100")
	}
	leave()
	if !a.Reserve(-70) || !b.Reserve(70) || b.Reserve(1) {
		t.Error("a's part did not come back exactly once")
	}
}
