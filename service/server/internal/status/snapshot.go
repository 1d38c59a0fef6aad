package status

import (
	"time"

	"github.com/cedar-engine/cedar-engine/core"
)

// Snapshot is the state of a server at one moment.
type Snapshot struct {
	// Method says how CPU and memory are shared.
	Method string
	// Draining says that the server admits no job, and will exit.
	Draining bool
	Tenants  []Tenant
}

// Tenant is what the server knows of one tenant.
type Tenant struct {
	Name string
	// Generation tells apart the tenants that have had the name.
	Generation string
	Weight     int
	// Running says whether the tenant has a process now, and Starts how many it has had.
	Running bool
	Starts  int64
	// CPU covers all of those processes.
	CPU time.Duration

	Memory, Cache, Disk, Pipelines Quota
	// Refusals counts the jobs that were refused and the processes that were ended, by the name of the quota.
	Refusals map[string]int64
	Jobs     []Job
}

func (t Tenant) key() string { return t.Name + t.Generation }

// Quota is the use of something limited. A Limit of 0 is none.
type Quota struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// running is the State of a job that has not ended.
const running = "running"

// Job is a pipeline that is open or has lately ended. Name, Error, Stats, Activity and Plan come from
// the tenant, so they may hold anything.
type Job struct {
	ID, Name string
	// State is a word such as "running" or "failed".
	State          string
	Error          string
	Started, Ended time.Time
	SharedMemory   bool
	// CPU is its part of the tenant's.
	CPU time.Duration
	// ClientIdle is how long its client has neither asked for anything nor taken what it asked for.
	ClientIdle time.Duration

	Stats    core.Stats
	Activity core.Activity
	// Reported is when Stats were taken, by the server's clock. Left out, it is the time of the snapshot.
	Reported time.Time
	// Plan is nil until it is known.
	Plan *core.Explanation
}

// Viewer is whom a token belongs to. An operator sees every tenant.
type Viewer struct {
	Tenant   string
	Operator bool
}

func (v Viewer) sees(t Tenant) bool { return v.Operator || t.Name == v.Tenant }
