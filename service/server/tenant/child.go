package tenant

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/engine/published"
	"github.com/cedar-engine/cedar-engine/internal/arena"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	"github.com/cedar-engine/cedar-engine/internal/heaplimit"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
	"github.com/cedar-engine/cedar-engine/internal/roots"
	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
	"github.com/cedar-engine/cedar-engine/service/confine"
)

// A tenant's process has the arguments programName, a stage and the tenant's name.
const (
	programName  = "cedar-tenant"
	stageConfine = "confine"
	stageServe   = "serve"
	// stageDecoder is an FFmpeg helper that has yet to confine itself. A decoderStart takes the place of the name.
	stageDecoder = "decoder"
)

// Enter runs a tenant's process and exits, if that is what this process was started as. Otherwise it returns.
func Enter() {
	if len(os.Args) != 3 || os.Args[0] != programName {
		return
	}
	run := serve
	switch os.Args[1] {
	case stageConfine:
		run = confineSelf
	case stageDecoder:
		run = confineDecoder
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func confineSelf() error {
	message := make([]byte, maxControl)
	n, err := unix.Read(controlFD, message)
	if err != nil {
		return err
	}
	var policy confine.Policy
	if err := json.Unmarshal(message[:n], &policy); err != nil {
		return err
	}
	return confine.Exec(policy, []string{programName, stageServe, os.Args[2]}, os.Environ(), controlFD+1)
}

// child is the confined side.
type child struct {
	setup
	parent  *parent
	shared  *core.Shared
	credit  *arena.Credit // nil with no memory quota
	plugins *pluginMemory
	worker  func() chan<- net.Conn

	mu      sync.Mutex
	loaders map[string]*engine.Loader // by job
	busy    int                       // jobs and remote workers' connections
}

// serve returns when the parent closes the control socket.
func serve() error {
	// A service manager signals every process of the server, which must drain its jobs first.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	conn, err := unixsocket.Conn(os.NewFile(controlFD, "control"))
	if err != nil {
		return err
	}
	parentControl, buffer := control{conn}, make([]byte, maxControl)
	c := &child{parent: newParent(parentControl), plugins: newPluginMemory(os.Stdout), loaders: map[string]*engine.Loader{}}
	if _, err := parentControl.receive(buffer, &c.setup); err != nil {
		return err
	}
	c.prepare()
	c.worker = sync.OnceValue(c.startWorker)
	if err := parentControl.signal(); err != nil {
		return err
	}
	for {
		var o controlMessage
		files, err := parentControl.receive(buffer, &o)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		go c.handle(o, files)
	}
}

func (c *child) prepare() {
	roots.Restrict(roots.Restriction{Roots: c.Roots, Own: c.own(), Home: c.Home})
	objectstore.Relay(c.parent)
	published.Delegate(c.parent.pull)
	pluginrpc.DialWith(c.parent.dialPlugin)
	ffmpeg.Delegate(c.library, c.parent.launchDecoder)

	if c.Workers == 0 {
		c.Workers = runtime.GOMAXPROCS(0)
	}
	// Grants of CPU bound the computing. The further threads keep sockets served meanwhile.
	runtime.GOMAXPROCS(c.Workers + 4)
	quota := core.Quota{Workers: c.Workers, Memory: c.budget()}
	if c.Cache > 0 {
		quota.CacheMemory = new(c.cacheMemory())
	}
	if c.shared = core.NewShared(quota); c.Memory > 0 {
		heaplimit.Set(c.budget())
		c.credit = &arena.Credit{Limit: c.Memory / 8}
	}
	// A plugin's socket lies in the temporary folder, and a socket's path must be short.
	const longestTemp = 48
	if len(c.temp()) > longestTemp {
		_ = os.Setenv("TMPDIR", fmt.Sprintf("/proc/%d/cwd", os.Getpid())) // It fails only for a bad name.
	}
}

func (c *child) handle(o controlMessage, files []*os.File) {
	if len(files) == 0 {
		return
	}
	if o.Kind == controlFiles {
		c.parent.deliver(o.Name, files)
		return
	}
	var memory *os.File
	if len(files) > 1 {
		memory = files[1]
		defer memory.Close()
	}
	stream, err := unixsocket.Conn(files[0])
	if err != nil {
		return
	}
	switch o.Kind {
	case controlJob:
		c.runJob(o.Name, stream, memory)
	case controlWork:
		c.worker() <- stream
	case controlSnapshot:
		c.snapshot(stream)
	case controlRequests:
		c.parent.lines <- stream
	}
}

// occupy counts a task until the returned function is called. An idle process gives its memory back.
func (c *child) occupy() (release func()) {
	add := func(n int) int {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.busy += n
		return c.busy
	}
	add(1)
	return func() {
		if add(-1) == 0 {
			runtime.GC() // A pool's buffers survive one collection.
			debug.FreeOSMemory()
			unmapProgram()
		}
	}
}

func (c *child) snapshot(to net.Conn) {
	defer to.Close()
	jobs := []JobState{}
	c.mu.Lock()
	for id, loader := range c.loaders {
		jobs = append(jobs, JobState{ID: id, Stats: loader.Stats(), Activity: loader.Activity(), Plan: loader.Running()})
	}
	c.mu.Unlock()
	slices.SortFunc(jobs, func(a, b JobState) int { return strings.Compare(a.ID, b.ID) })
	_ = json.NewEncoder(to).Encode(Report{jobs, c.shared.Usage().CacheBytes}) // The parent may have given up.
}
