package fair

import (
	"errors"
	"math"
	"path/filepath"
	"strconv"
	"sync"
)

// weights sets cgroups' cpu.weight. The kernel cannot be told of CPU time that was spent for a cgroup outside
// it, so the cgroup's weight is lowered in proportion. All are scaled up so that a weight of 1 can be.
type weights struct {
	mu     sync.Mutex
	claims map[*cgroup]*claim
}

type claim struct {
	weight int
	// own is the part of its CPU time that the cgroup has used itself.
	own     float64
	written int
}

// set with a weight of 0 forgets the cgroup.
func (w *weights) set(g *cgroup, weight int, own float64) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if weight == 0 {
		delete(w.claims, g)
	} else if c := w.claims[g]; c != nil {
		c.weight, c.own = weight, own
	} else {
		w.claims[g] = &claim{weight: weight, own: own}
	}
	largest := 1
	for _, c := range w.claims {
		largest = max(largest, c.weight)
	}
	for other, c := range w.claims {
		scaled := max(int(math.Round(c.own*float64(c.weight*MaxWeight)/float64(largest))), 1)
		if scaled != c.written {
			err = errors.Join(err, write(filepath.Dir(other.dir), "cpu.weight", strconv.Itoa(scaled)))
			c.written = scaled
		}
	}
	return err
}
