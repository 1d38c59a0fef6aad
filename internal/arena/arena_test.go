package arena

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

type testingT interface {
	Fatal(...any)
	Cleanup(func())
}

func newArena(t testingT) (a *Arena, clientView *os.File) {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	second, err := unix.Dup(fd)
	if err != nil {
		t.Fatal(err)
	}
	a, clientView = New(os.NewFile(uintptr(fd), "arena")), os.NewFile(uintptr(second), "client")
	t.Cleanup(func() { a.Close(); clientView.Close() })
	return a, clientView
}

func filled(t testingT, a *Arena, n int, value byte) []byte {
	data, err := a.Alloc(n)
	if err != nil {
		t.Fatal(err)
	}
	copy(data, bytes.Repeat([]byte{value}, n))
	return data
}

func resident(t testingT, file *os.File) int64 {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		t.Fatal(err)
	}
	return stat.Blocks * 512
}

func TestALoanKeepsItsBytesUntilItIsReturned(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, client := newArena(t)
		loans, value := map[int64][]byte{}, byte(0)
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				value++
				data := filled(t, a, rapid.IntRange(1, 40_000).Draw(t, "size"), value)
				place, within, ok := a.Lend(data)
				if !ok || within(data) != 0 || loans[place.Offset] != nil {
					t.Fatalf("Lend gave %+v, %v", place, ok)
				}
				loans[place.Offset] = bytes.Clone(data)
				a.Free(data)
			},
			"discard": func(t *rapid.T) { a.Free(filled(t, a, rapid.IntRange(1, 40_000).Draw(t, "size"), 0)) },
			"return": func(t *rapid.T) {
				for offset := range loans {
					if a.Return(offset) != nil || a.Return(offset) == nil {
						t.Fatal("a loan must end once, and only once")
					}
					delete(loans, offset)
					break
				}
			},
			"": func(t *rapid.T) {
				for offset, want := range loans {
					got := make([]byte, len(want))
					if _, err := client.ReadAt(got, offset); err != nil || !bytes.Equal(got, want) {
						t.Fatalf("the loan at %d changed: %v", offset, err)
					}
				}
			},
		})
	})
}

func TestLendNeedsOneBuffer(t *testing.T) {
	a, _ := newArena(t)
	first, second := filled(t, a, 8192, 1), filled(t, a, 8192, 2)
	if _, within, ok := a.Lend(second[100:200], second[5000:]); !ok || within(second[5000:]) != 5000 {
		t.Error("parts of one buffer were not lent at their offsets")
	}
	for _, payloads := range [][][]byte{{first, second}, {second, first}, {make([]byte, 8)}, {}} {
		if _, _, ok := a.Lend(payloads...); ok {
			t.Errorf("lent %d payloads that share no buffer", len(payloads))
		}
	}
}

func TestIdleBuffersLoseTheirPagesAndBusyOnesKeepThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		a, client := newArena(t)
		for _, data := range [][]byte{filled(t, a, size, 1), filled(t, a, size, 2), filled(t, a, size, 3)} {
			a.Free(data)
		}
		for range 10 {
			data, _ := a.Alloc(size)
			if data[0] != 3 {
				t.Fatal("the buffer in steady use was not reused as it was")
			}
			a.Free(data)
			time.Sleep(a.maxIdle / 2)
		}
		if got := resident(t, client); got != size {
			t.Errorf("%d bytes are resident, want %d", got, size)
		}
	})
}

func TestAPatientAllocWaitsBrieflyForAReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 4 << 20
		a, _ := newArena(t)
		a.SetPatient(true)
		held := filled(t, a, size, 1)
		place, _, _ := a.Lend(held)
		a.Free(held)
		a.Lend(filled(t, a, size, 2))
		spare := filled(t, a, size, 2)
		if address(spare) == address(held) {
			t.Fatal("a lent buffer was reused")
		}
		a.Free(spare)
		time.AfterFunc(100*time.Microsecond, func() { _ = a.Return(place.Offset) })
		if again := filled(t, a, size, 3); address(again) != address(held) {
			t.Error("the spare was taken, though one was about to come back")
		}
	})
}

func TestCloseKeepsOnlyLoans(t *testing.T) {
	const size = 1 << 20
	a, client := newArena(t)
	kept, spare := filled(t, a, size, 1), filled(t, a, size, 2)
	a.Lend(kept)
	a.Free(kept)
	a.Free(spare)
	a.Close()
	if got := resident(t, client); got != size {
		t.Errorf("%d bytes are resident, want %d", got, size)
	}
}

func TestManyBuffersNeedFewSegments(t *testing.T) {
	a, _ := newArena(t)
	for range 2000 {
		if _, err := a.Alloc(38 << 20); err != nil {
			t.Fatal(err)
		}
	}
	if len(a.segments) > 12 {
		t.Errorf("%d segments", len(a.segments))
	}
}

func TestOnlyAClientThatCollectsIsOverdrawn(t *testing.T) {
	const size = 64 << 10
	credit := &Credit{Limit: 2 * size}
	lend := func(n int) (a *Arena, last Place) {
		a, _ = newArena(t)
		a.Credit = credit
		for range n {
			last, _, _ = a.Lend(filled(t, a, size, 1))
		}
		return a, last
	}
	steady, _ := lend(steadyLoans)
	first, place := lend(steadyLoans + 3)
	if steady.Overdrawn() || !first.Overdrawn() || first.Return(place.Offset) != nil || first.Overdrawn() {
		t.Errorf("one client has collected %d bytes", credit.used.Load())
	}
	second, _ := lend(steadyLoans + 1)
	if !second.Overdrawn() || first.Close() != nil || second.Overdrawn() {
		t.Errorf("two clients have collected %d bytes", credit.used.Load())
	}
}
