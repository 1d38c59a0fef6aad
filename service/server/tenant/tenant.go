// Package tenant runs all of one tenant's pipelines in a confined process of their own.
//
// That process has no network and no secrets. It asks its parent for each request to a store, a web server, a
// registry, a remote worker or a plugin's socket, and the parent checks the grants. The parent trusts nothing that it says.
package tenant

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/ffmpeg"
	"github.com/cedar-engine/cedar-engine/service/confine"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

// Spec describes a tenant's process.
type Spec struct {
	Name string
	// Generation tells apart the tenants that have had the name.
	Generation string
	// Grants have passed their Check.
	Grants grants.Grants
	// Dir is the tenant's own folder, for caches and pulled plugins. Two processes may share it.
	Dir string
	// Uploads is the folder of the tenant's bundle.Store, if it has one. The process only reads it.
	Uploads string
	// Workers is the most that compute at once. The rest are quotas in bytes. Zero is automatic.
	Workers             int
	Memory, Cache, Disk int64
	// Weight is passed on to remote workers, which share their CPU by it.
	Weight int
	// Lenient starts the process even where the kernel cannot confine it fully.
	Lenient bool
	// Log hears of refused requests and of crashes.
	Log *slog.Logger
	// Started is called before the process runs anything of the tenant's. An error ends it.
	Started func(pid int) error
	// Joined is the same for each helper that the parent then starts for the tenant.
	Joined func(pid int) error
}

// Job is one client's session.
type Job struct {
	ID string
	// Memory is the file in which a local client gets its batches, or nil. The caller still closes it.
	Memory *os.File
}

// Report is what a tenant's process says of itself.
type Report struct {
	Jobs []JobState
	// CacheBytes is in its memory cache, which outlasts the jobs that filled it.
	CacheBytes int64
}

// JobState is what a tenant's process says of a job whose pipeline is open.
type JobState struct {
	ID       string
	Stats    engine.Stats
	Activity core.Activity
	Plan     *engine.Explanation // nil until one is chosen
}

// Check says why this kernel cannot fully confine a tenant with these grants.
func Check(g grants.Grants) error { return confine.Probe().Check(len(g.Plugins) > 0) }

// setup is all that the process knows of its Spec.
type setup struct {
	Roots               []string
	Home                string
	Work                string // the one folder that it may write to
	Uploads, Pulled     string
	Plugins             map[string]grants.Plugin
	RegistryOnly        bool
	RemoteOnly          bool
	Remote              []string // the addresses of workers
	Workers             int
	Memory, Cache, Disk int64
	Policy              confine.Policy
	FFmpeg              ffmpeg.Library // empty if there is none
}

func (s Spec) setup() setup {
	g := s.Grants
	home, _ := os.UserHomeDir() // Without one, no path may start with "~/".
	u := setup{
		Roots: g.Roots, Home: home, Work: filepath.Join(s.Dir, "work"), Uploads: s.Uploads, Pulled: filepath.Join(s.Dir, "pulled"),
		Plugins: g.Plugins, RegistryOnly: g.RegistryOnly, RemoteOnly: g.RemoteOnly,
		Workers: s.Workers, Memory: s.Memory, Cache: s.Cache, Disk: s.Disk,
	}
	for _, worker := range g.Workers {
		u.Remote = append(u.Remote, worker.Address)
	}
	u.Policy = confine.Policy{
		Exact: g.Readable(), Read: u.own(), Write: []string{u.Work}, Programs: len(g.Plugins) > 0, Lenient: s.Lenient,
	}
	u.FFmpeg, _ = ffmpeg.Find() // The operator's `doctor` says why there is none.
	return u
}

// own lists the folders of plugins and assets.
func (s setup) own() []string {
	folders := []string{s.Pulled, s.forwarded()}
	if s.Uploads != "" {
		folders = append(folders, s.Uploads)
	}
	return folders
}

// forwarded holds the plugins and assets that the process receives as a remote worker, and uploaded models' folders.
func (s setup) forwarded() string { return filepath.Join(s.Work, "forwarded") }
func (s setup) temp() string      { return filepath.Join(s.Work, "tmp") }
