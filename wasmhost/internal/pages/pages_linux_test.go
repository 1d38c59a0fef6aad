package pages

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRestoreUndoesAnyWrites(t *testing.T) {
	for name, take := range map[string]func([]byte) (Snapshot, error){
		"by default": Take,
		"by copying": func(live []byte) (Snapshot, error) { return copyOf(live), nil },
		"without the page map": func(live []byte) (Snapshot, error) {
			s, err := Take(live)
			if m, ok := s.(*mapped); ok {
				m.closePagemap()
			}
			return s, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			live, err := unix.Mmap(-1, 0, 4<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = unix.Munmap(live) }()
			random := rand.New(rand.NewPCG(1, 2))
			scribble := func() {
				for range 50 {
					live[random.IntN(len(live))]++
				}
				live[len(live)-1]++
			}
			scribble()
			want := bytes.Clone(live)
			s, err := take(live)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			for round := range 10 {
				scribble()
				if err := s.Restore(); err != nil || !bytes.Equal(live, want) {
					t.Fatalf("the memory differs in round %d (error: %v)", round, err)
				}
			}
		})
	}
}
