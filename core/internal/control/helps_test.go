package control

import "testing"

func TestAWorkerHelpsOnlyWhereLocalSamplesCostEnough(t *testing.T) {
	p := NewPace(Worker{Cores: 1, Link: UsualLink}, Cut{Local: 700e3, Near: 8e3, Far: 700e3, Bytes: 5e3})
	for name, c := range map[string]struct {
		local   float64
		workers int
		want    bool
	}{
		"not cached":                   {700e3, 1, true},
		"cached":                       {14e3, 1, false},
		"cached, with many workers":    {14e3, 50, true},
		"cheaper than to receive them": {5e3, 1000, false},
	} {
		if got := p.Helps(c.local, c.workers); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
