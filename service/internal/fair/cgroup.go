package fair

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// cgroups divides a cgroup v2 folder into server/ and tenants/, which weigh the same, so that no number
// of tenants can starve the server. The weight is set on tenants/NAME, and quotas on tenants/NAME/PID.
type cgroups struct {
	tenants string
	weights *weights
	// lock keeps other servers out of the folder, since each kills what it finds there.
	lock *os.File
	// folders keeps a tenant's folder from being removed while a process is added to it.
	folders sync.Mutex
}

func newCgroups(root string) (Scheduler, error) {
	lock, err := claimCgroup(root)
	if err == nil {
		if err = divide(root); err != nil {
			lock.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cgroup %s: %w; delegate it to the server alone (Delegate=yes under systemd), or turn cgroups off", root, err)
	}
	return &cgroups{tenants: filepath.Join(root, "tenants"), weights: &weights{claims: map[*cgroup]*claim{}}, lock: lock}, nil
}

func hasControllers(root string) bool {
	offered := strings.Fields(read(root, "cgroup.controllers"))
	return slices.Contains(offered, "cpu") && slices.Contains(offered, "memory") && slices.Contains(offered, "pids")
}

func divide(root string) error {
	if !hasControllers(root) {
		return errors.New("it lacks one of the cpu, memory and pids controllers")
	}
	// A cgroup cannot both hold processes and hand controllers down.
	inside, self := strings.Fields(read(root, "cgroup.procs")), strconv.Itoa(os.Getpid())
	if slices.ContainsFunc(inside, func(pid string) bool { return pid != self }) {
		return errors.New("it holds other processes")
	}
	server, tenants := filepath.Join(root, "server"), filepath.Join(root, "tenants")
	destroy(tenants) // A server that was killed leaves cgroups, and may leave its plugins' children.
	if err := errors.Join(os.MkdirAll(server, 0o755), os.MkdirAll(tenants, 0o755)); err != nil {
		return err
	}
	if len(inside) > 0 {
		if err := write(server, "cgroup.procs", self); err != nil {
			return err
		}
	}
	return errors.Join(write(root, "cgroup.subtree_control", "+cpu +memory +pids"), write(tenants, "cgroup.subtree_control", "+cpu +memory +pids"))
}

// destroy kills all that is in a cgroup, and removes it with those below it.
func destroy(dir string) {
	_ = write(dir, "cgroup.kill", "1") // It may not exist.
	// The folder can go only once the killed have exited. One that outlasts this goes at the next start.
	for tries := 0; tries < 100 && number(read(dir, "cgroup.events"), "populated") > 0; tries++ {
		time.Sleep(10 * time.Millisecond)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			destroy(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}

func (*cgroups) Method() string { return "cgroups" }
func (c *cgroups) Close()       { c.lock.Close() }

func (c *cgroups) Add(name string, pid int, limits Limits) (Share, error) {
	if err := limits.check(); err != nil {
		return nil, err
	}
	// The prefix keeps a tenant's name from being that of one of the kernel's files.
	g := &cgroup{dir: filepath.Join(c.tenants, "_"+url.PathEscape(name), strconv.Itoa(pid)), all: c, own: 1}
	c.folders.Lock()
	err := g.create(pid, limits)
	c.folders.Unlock()
	if err != nil {
		g.Close()
		return nil, fmt.Errorf("cannot put the process of %s in a cgroup: %w", name, err)
	}
	return g, nil
}

func (g *cgroup) create(pid int, limits Limits) error {
	if err := os.MkdirAll(g.dir, 0o755); err != nil {
		return err
	}
	if err := write(filepath.Dir(g.dir), "cgroup.subtree_control", "+memory +pids"); err != nil {
		return err
	}
	_ = write(g.dir, "memory.swap.max", "0") // The file is missing where swap is not accounted.
	if err := errors.Join(write(g.dir, "memory.oom.group", "1"), g.SetLimits(limits)); err != nil {
		return err
	}
	return write(g.dir, "cgroup.procs", strconv.Itoa(pid))
}

type cgroup struct {
	dir string
	all *cgroups

	mu       sync.Mutex
	limits   Limits
	closed   bool
	usage    Usage
	exceeded error
	// charged is all that Charge was given, and atCharge the usage after the last.
	charged, atCharge time.Duration
	// own is a running mean of the part of its usage that was not charged.
	own float64
}

func (g *cgroup) SetLimits(l Limits) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := l.check(); err != nil || g.closed {
		return err
	}
	g.limits = l
	return errors.Join(
		g.all.weights.set(g, l.Weight, g.own),
		write(g.dir, "memory.max", orMax(l.Memory)),
		write(g.dir, "pids.max", orMax(int64(l.Tasks))),
	)
}

func (g *cgroup) Join(pid int) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errClosed
	}
	return write(g.dir, "cgroup.procs", strconv.Itoa(pid))
}

func (g *cgroup) Charge(cpu time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || (cpu == 0 && g.own > 0.99) {
		return
	}
	g.charged += cpu
	g.refresh()
	part := float64(cpu) / float64(max(g.usage.CPU-g.atCharge, cpu, 1))
	g.own, g.atCharge = (g.own+1-part)/2, g.usage.CPU
	_ = g.all.weights.set(g, g.limits.Weight, g.own) // The last weight stands.
}

func (g *cgroup) Usage() Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh()
	return g.usage
}

func (g *cgroup) Exceeded() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh()
	return g.exceeded
}

func (g *cgroup) refresh() {
	if g.closed {
		return
	}
	memory, events := read(g.dir, "memory.stat"), read(g.dir, "memory.events")
	g.usage = Usage{
		CPU:    time.Duration(number(read(g.dir, "cpu.stat"), "usage_usec"))*time.Microsecond + g.charged,
		Memory: number(memory, "anon") + number(memory, "shmem"),
	}
	switch {
	// A kill without an "oom" event came from a shortage of the whole machine.
	case number(events, "oom") > 0 && number(events, "oom_kill") > 0:
		g.exceeded = &QuotaError{"memory", g.limits.Memory}
	// The kernel only refuses the thread, but a Go process cannot survive that.
	case g.limits.Tasks > 0 && number(read(g.dir, "pids.events"), "max") > 0:
		g.exceeded = &QuotaError{"tasks", int64(g.limits.Tasks)}
	}
}

func (g *cgroup) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.refresh()
	g.closed, g.usage.Memory = true, 0
	_ = g.all.weights.set(g, 0, 0) // The others' last weights stand.
	destroy(g.dir)
	g.all.folders.Lock()
	defer g.all.folders.Unlock()
	_ = os.Remove(filepath.Dir(g.dir)) // The kernel keeps it while the tenant has another process.
}

func orMax(limit int64) string {
	if limit == 0 {
		return "max"
	}
	return strconv.FormatInt(limit, 10)
}
