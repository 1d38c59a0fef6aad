// Package launcher finds a process's place in its job: its rank, the world size, and the ranks on its host.
// Go programs, the commands and the Python package all ask here, and nothing else reads a launcher's variables.
package launcher

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
)

// Request is what a process knows of itself.
type Request struct {
	// Rank and WorldSize are the user's own, or nil.
	Rank      *int `json:"rank"`
	WorldSize *int `json:"world_size"`
	// Group is what a framework in the process says, if one does.
	Group *Group `json:"group"`
	// Environ is as os.Environ gives it.
	Environ []string `json:"environ"`
	// Provisional asks for the likeliest layout in place of a refusal that a later Group could lift.
	Provisional bool `json:"provisional"`
}

// Group is a framework's process group.
type Group struct {
	Rank      int    `json:"rank"`
	WorldSize int    `json:"world_size"`
	Origin    string `json:"origin"`
}

// Layout is a process's place in its job. Equal requests give equal layouts.
type Layout struct {
	Rank      int `json:"rank"`
	WorldSize int `json:"world_size"`
	// LocalRanks counts the job's processes on this host, which may be several even if each reads
	// everything. It is 0 where the job has several and nothing says how many are here.
	LocalRanks int `json:"local_ranks"`
	// Job is the same for all ranks of a job, and is empty unless a launcher names the job.
	Job string `json:"job"`
	// Origin says where the rank came from, in words that follow "by".
	Origin string `json:"origin"`
	// Provisional means that only Request.Provisional kept the request from being refused.
	Provisional bool `json:"provisional"`
}

// Names are the ways in which a user gives the rank and the world size, for messages.
type Names struct{ Rank, WorldSize, Alone string }

// The names in each of the three interfaces.
var (
	InPython = Names{"rank=", "world_size=", "world_size=1"}
	InShell  = Names{"--rank", "--world-size", "--world-size 1"}
	InGo     = Names{"Options.Rank", "Options.WorldSize", "WorldSize: 1"}
)

// Find completes a request. The user's arguments come first, then the group, then RANK and WORLD_SIZE.
// The tasks of Slurm or MPI may as well be separate experiments, so they are ranks only if the user gives
// a rank or their number.
func Find(r Request, names Names) (Layout, error) {
	env := parseEnviron(r.Environ)
	started := env.tasks()
	layout, err := r.place(env, started, names)
	if err != nil {
		return layout, err
	}
	processes := max(layout.WorldSize, env.count("WORLD_SIZE"))
	if r.Group != nil {
		processes = max(processes, r.Group.WorldSize)
	}
	layout.LocalRanks = env.localRanks(started, processes)
	layout.Job = env.job(started, processes)
	return layout, nil
}

// place finds the rank and the world size.
func (r Request) place(env variables, started tasks, names Names) (Layout, error) {
	rank, size, origin := r.Rank, r.WorldSize, "the arguments"
	if rank == nil && size != nil && *size == 1 {
		rank = new(0)
	}
	switch {
	case rank != nil && size != nil:
	case r.Group != nil:
		rank = cmp.Or(rank, &r.Group.Rank)
		size = cmp.Or(size, &r.Group.WorldSize)
		origin = r.Group.Origin
	default:
		return r.placeByVariables(env, started, names)
	}
	return checked(Layout{Rank: *rank, WorldSize: *size, Origin: origin}, names)
}

func (r Request) placeByVariables(env variables, started tasks, names Names) (Layout, error) {
	rank, err := env.unless(r.Rank, "RANK")
	if err != nil {
		return Layout{}, err
	}
	size, err := env.unless(r.WorldSize, "WORLD_SIZE")
	if err != nil {
		return Layout{}, err
	}
	// A guess must be a layout that opens.
	guess := func(rank, size int, refusal error) (Layout, error) {
		if !r.Provisional {
			return Layout{}, refusal
		}
		size = max(size, 1)
		return Layout{Rank: rank % size, WorldSize: size, Origin: "a guess", Provisional: true}, nil
	}
	found := func(rank, size int, origin string) (Layout, error) {
		return checked(Layout{Rank: rank, WorldSize: size, Origin: origin}, names)
	}
	switch {
	case rank != nil && size != nil:
		return found(*rank, *size, "the environment")
	case size != nil && *size <= 1:
		return found(0, *size, "the environment")
	case size != nil && *size == started.size && started.hasRank:
		return found(started.rank, *size, started.launcher)
	case size != nil && env["NODE_RANK"] == "0" && env["LOCAL_RANK"] != "":
		// Lightning sets no RANK, and a script may look at a batch before the Trainer makes the group.
		return found(env.count("LOCAL_RANK"), *size, "the environment")
	case size != nil:
		return guess(env.count("LOCAL_RANK"), *size, fmt.Errorf(
			"the world size is %d but the rank is not known: give %s, or set RANK. To read all the data here, give %s",
			*size, names.Rank, names.Alone))
	case r.Rank != nil && started.size > 1:
		return found(*rank, started.size, started.launcher)
	case started.several():
		return guess(started.rank, started.size, fmt.Errorf(
			"%s started this process as one of several tasks (%s), which may be ranks of one job or separate experiments. "+
				"To divide the data among them, give %s and %s, or set RANK and WORLD_SIZE. For each to read all of it, give %s",
			started.launcher, started.evidence, names.Rank, names.WorldSize, names.Alone))
	case rank != nil && *rank > 0:
		return guess(0, 1, fmt.Errorf(
			"there is no rank %d in a world of size 1: give %s too, or set WORLD_SIZE", *rank, names.WorldSize))
	}
	return found(*cmp.Or(rank, new(0)), 1, "default")
}

func checked(l Layout, names Names) (Layout, error) {
	if l.Rank < 0 || l.Rank >= l.WorldSize {
		return Layout{}, fmt.Errorf("there is no rank %d in a world of size %d, and ranks count from 0: check %s and %s, or RANK and WORLD_SIZE",
			l.Rank, l.WorldSize, names.Rank, names.WorldSize)
	}
	return l, nil
}

// localRanks counts those of a job's processes that are on this host, or returns 0.
func (env variables) localRanks(started tasks, processes int) int {
	if n := env.count("LOCAL_WORLD_SIZE"); n > 0 {
		return n
	}
	if n := env.count("LOCAL_SIZE"); n > 0 && processes > 1 { // DeepSpeed's
		return n
	}
	switch {
	case started.size > 1 && started.local > 0:
		// A task may start ranks of its own, as with one task for each node and mp.spawn.
		return started.local * max(processes/started.size, 1)
	case processes == 1 && !started.several():
		return 1
	case isLoopback(env["MASTER_ADDR"]) || env.count("SLURM_JOB_NUM_NODES") == 1:
		return max(processes, started.size)
	}
	return 0
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// job names a job of several ranks. Tasks that are separate experiments have no name in common.
func (env variables) job(started tasks, processes int) string {
	switch {
	case started.job != "" && started.size > 1 && started.size == processes:
		return started.launcher + " " + started.job
	case env["MASTER_PORT"] != "" && processes > 1:
		return fmt.Sprintf("%d ranks at %s:%s, run %s, restart %s", processes,
			env["MASTER_ADDR"], env["MASTER_PORT"], env["TORCHELASTIC_RUN_ID"], env["TORCHELASTIC_RESTART_COUNT"])
	}
	return ""
}
