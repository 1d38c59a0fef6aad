package fair

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// simulated is a tenant whose threads always want to run, on a kernel that is fair to threads.
type simulated struct {
	account
	threads int
	used    float64
	// outside marks another program, which the policy neither sees nor limits.
	outside bool
}

type machine struct {
	policy
	tenants []*simulated
	random  *rand.Rand
	elapsed float64
	// longest is the longest pause so far.
	longest time.Duration
}

func newMachine(seed uint64, cores int) *machine {
	return &machine{policy: policy{cores: cores}, random: rand.New(rand.NewPCG(seed, 0))}
}

func (m *machine) add(weight, threads int) *simulated {
	t := &simulated{account: account{weight: float64(weight), cores: m.cores}, threads: threads}
	m.tenants = append(m.tenants, t)
	return t
}

// speeds gives the cores that each tenant gets. Threads run equally fast, but for those who are crowded
// together on the first few cores.
func (m *machine) speeds() []float64 {
	speeds := make([]float64, len(m.tenants))
	for low := 0; low < m.cores; {
		speed, high, threads := 1.0, m.cores, 0
		for k := low + 1; k <= m.cores; k++ {
			for _, t := range m.tenants {
				if t.cores == k {
					threads += t.threads
				}
			}
			if crowded := float64(k-low) / float64(threads); crowded < speed {
				speed, high = crowded, k
			}
		}
		for i, t := range m.tenants {
			if t.cores > low && t.cores <= high {
				speeds[i] = speed * float64(t.threads)
			}
		}
		low = high
	}
	return speeds
}

// run starts the counts anew and plays turns of uneven length, as a loaded machine gives them.
func (m *machine) run(duration time.Duration) {
	m.elapsed = 0
	for _, t := range m.tenants {
		t.used = 0
	}
	for m.elapsed < duration.Seconds() {
		elapsed := turn + time.Duration(m.random.Int64N(int64(turn/2)))
		var line []*account
		for i, speed := range m.speeds() {
			t := m.tenants[i]
			if t.used += speed * elapsed.Seconds(); t.outside {
				continue
			}
			m.observe(&t.account, elapsed, time.Duration(speed*float64(elapsed)), t.threads)
			m.longest = max(m.longest, t.paused)
			line = append(line, &t.account)
		}
		m.assign(line)
		m.elapsed += elapsed.Seconds()
	}
}

// due is weighted max-min fairness: what one cannot use goes to the others, by weight.
func (m *machine) due() map[*simulated]float64 {
	tenants := slices.Clone(m.tenants)
	slices.SortFunc(tenants, func(a, b *simulated) int {
		return int(float64(a.threads)*b.weight - float64(b.threads)*a.weight)
	})
	due, cores, weights := map[*simulated]float64{}, float64(m.cores), 0.0
	for _, t := range tenants {
		weights += t.weight
	}
	for _, t := range tenants {
		due[t] = min(float64(t.threads), cores*t.weight/weights)
		cores, weights = cores-due[t], weights-t.weight
	}
	return due
}

func (m *machine) check(t *testing.T, tolerance float64) {
	t.Helper()
	var got, want float64
	for tenant, due := range m.due() {
		cores := tenant.used / m.elapsed
		if got, want = got+cores, want+due; math.Abs(cores-due) > tolerance*due {
			t.Errorf("on %d cores, weight %v with %d threads got %.3f cores and is due %.3f", m.cores, tenant.weight, tenant.threads, cores, due)
		}
	}
	if got < 0.99*want {
		t.Errorf("%.2f cores were busy, and there was work for %.2f", got, want)
	}
}

func TestSharesFollowWeightsAndNoCoreIdles(t *testing.T) {
	for seed := range uint64(150) {
		m := newMachine(seed, 1<<(seed%6))
		for range 1 + m.random.IntN(8) {
			m.add(1+m.random.IntN(10), 1+m.random.IntN(1<<m.random.IntN(8)))
		}
		m.run(10 * time.Second)
		m.run(time.Minute)
		if m.check(t, 0.05); t.Failed() {
			t.Fatal("seed", seed)
		}
	}
}

func TestFiftyBusyTenantsShareEqually(t *testing.T) {
	m := newMachine(1, 2)
	for i := range 50 {
		m.add(1, 1+i)
	}
	m.run(10 * time.Second)
	m.run(time.Minute)
	m.check(t, 0.1)
}

func TestIdlingSavesUpLittle(t *testing.T) {
	m := newMachine(1, 4)
	m.add(1, 8)
	late := m.add(1, 0)
	m.run(10 * time.Minute)
	late.threads = 8
	m.run(10 * time.Second)
	m.check(t, 0.05)
}

func TestANewWeightAppliesAtOnce(t *testing.T) {
	m := newMachine(1, 4)
	m.add(1, 8)
	raised := m.add(1, 8)
	m.run(time.Minute)
	raised.weight = 4
	m.run(10 * time.Second)
	m.check(t, 0.05)
}

func TestTheLightestTenantStillRuns(t *testing.T) {
	m := newMachine(1, 2)
	m.add(1, 8)
	heavy := m.add(MaxWeight, 8)
	m.run(time.Minute)
	if m.longest > longestPause+2*turn {
		t.Errorf("a tenant was paused for %v", m.longest)
	}
	if share := heavy.used / m.elapsed / 2; share < 0.98 {
		t.Errorf("the heavy tenant got %.3f of the machine", share)
	}
}

func TestOtherProgramsDoNotCostOnlyTheTenantWithFewThreads(t *testing.T) {
	m := newMachine(1, 2)
	narrow, wide := m.add(1, 1), m.add(1, 16)
	m.add(1, 4).outside = true
	m.run(10 * time.Second)
	m.run(time.Minute)
	if ratio := narrow.used / wide.used; ratio < 0.95 || ratio > 1.05 {
		t.Errorf("one thread got %.2f times the CPU of sixteen", ratio)
	}
}
