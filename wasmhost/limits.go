package wasmhost

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits bound what a plugin can use. A zero member takes its default.
type Limits struct {
	Time       time.Duration // for one step on one sample, or for one set-up
	Memory     int64         // bytes of linear memory in one instance
	Table      int64         // entries in all of one instance's tables
	Stack      int64         // bytes of call stack, as estimated from each function's variables
	Output     int64         // bytes that one step writes for one sample
	LogRate    int64         // lines a second, over all instances
	ModuleSize int64         // bytes of the module's file
}

// The errors of the limits.
var (
	ErrTime       = errors.New("time limit exceeded")
	ErrMemory     = errors.New("memory limit exceeded")
	ErrTable      = errors.New("table limit exceeded")
	ErrStack      = errors.New("stack limit exceeded")
	ErrOutput     = errors.New("output limit exceeded")
	ErrModuleSize = errors.New("module size limit exceeded")
)

// timeLimitError tells the engine that each further try may take as long.
type timeLimitError struct{ error }

func (e timeLimitError) Unwrap() error { return e.error }
func (timeLimitError) TimeLimit()      {}

// errLogRate fails nothing, since it depends on timing: it is logged, and the lines over the limit are dropped.
var errLogRate = errors.New("log rate limit exceeded")

const (
	pageSize = 64 << 10
	// maxMemory keeps every address a positive i32.
	maxMemory = 2 << 30
	// maxStack stays under wazero's own ceiling.
	maxStack = 32 << 20
)

// WithDefaults returns l with each zero member replaced by its default.
func (l Limits) WithDefaults() Limits {
	return Limits{
		Time:       cmp.Or(l.Time, 10*time.Second),
		Memory:     cmp.Or(l.Memory, 512<<20),
		Table:      cmp.Or(l.Table, 1<<20),
		Stack:      cmp.Or(l.Stack, 8<<20),
		Output:     cmp.Or(l.Output, 256<<20),
		LogRate:    cmp.Or(l.LogRate, 100),
		ModuleSize: cmp.Or(l.ModuleSize, 64<<20),
	}
}

func (l Limits) check() error {
	switch {
	case min(int64(l.Time), l.Memory, l.Table, l.Stack, l.Output, l.LogRate, l.ModuleSize) < 0:
		return errors.New("a limit cannot be negative")
	case l.Memory > maxMemory:
		return fmt.Errorf("limits.memory can be at most %s", size(maxMemory))
	case l.Stack > maxStack:
		return fmt.Errorf("limits.stack can be at most %s", size(maxStack))
	}
	return nil
}

// exceeded adds the limit's value and its setting to one of the errors above.
func (l Limits) exceeded(err error) error {
	text := map[error]struct{ what, setting string }{
		ErrTime:       {fmt.Sprintf("ran for over %v", l.Time), "time"},
		ErrMemory:     {"needs over " + size(l.Memory), "memory"},
		ErrTable:      {fmt.Sprintf("needs over %d table entries", l.Table), "table"},
		ErrStack:      {"nests calls past " + size(l.Stack), "stack"},
		ErrOutput:     {"wrote over " + size(l.Output) + " for one sample", "output"},
		errLogRate:    {fmt.Sprintf("logs over %d lines a second, and the rest are dropped", l.LogRate), "log_rate"},
		ErrModuleSize: {"is over " + size(l.ModuleSize), "module_size"},
	}[err]
	return fmt.Errorf("%w: the plugin %s; if that is expected, raise limits.%s in its entry under plugins", err, text.what, text.setting)
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
