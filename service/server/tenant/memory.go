package tenant

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
)

// pluginMemory prints a line whenever the memory of a tenant's plugins has changed much. A process that is
// killed for its quota can say nothing more, so its parent keeps the last such line.
type pluginMemory struct {
	out io.Writer

	mu            sync.Mutex
	held, printed map[string]int64 // by the plugin's name
}

func newPluginMemory(out io.Writer) *pluginMemory {
	return &pluginMemory{out: out, held: map[string]int64{}}
}

func (m *pluginMemory) add(plugin string, change int64) {
	const mostNamed, longestName = 4, 64
	m.mu.Lock()
	defer m.mu.Unlock()
	held, printed := m.held[plugin]+change, m.printed[plugin]
	if m.held[plugin] = held; held <= 0 {
		delete(m.held, plugin)
	}
	if max(held-printed, printed-held) <= printed/16 {
		return
	}
	m.printed = maps.Clone(m.held)
	names := slices.SortedFunc(maps.Keys(m.held), func(a, b string) int { return cmp.Compare(m.held[b], m.held[a]) })
	var parts []string
	for _, name := range names[:min(len(names), mostNamed)] {
		parts = append(parts, fmt.Sprintf("%.*s %s", longestName, name, humanize.IBytes(uint64(m.held[name]))))
	}
	fmt.Fprintln(m.out, strings.Join(parts, ", "))
}

// lastLine keeps the end of what a process prints.
type lastLine struct{ tail []byte }

func (l *lastLine) Write(p []byte) (int, error) {
	const kept = 400
	l.tail = append(l.tail, p[max(len(p)-kept, 0):]...)
	l.tail = slices.Delete(l.tail, 0, max(len(l.tail)-kept, 0))
	return len(p), nil
}

func (l *lastLine) String() string {
	text := bytes.TrimSuffix(l.tail, []byte("\n"))
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
