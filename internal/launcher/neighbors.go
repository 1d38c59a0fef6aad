package launcher

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// Neighbors are the ranks that a rank competes with, itself included. Where they have to be counted, those
// that have not started yet are missed, so they may size the work but must never decide a batch.
type Neighbors struct {
	OnHost int
	// OnCores are those that may run on the same cores.
	OnCores int
}

// FindNeighbors tells whether the process pid has its cores to itself. Proc is the folder /proc. Where
// the layout lacks the ranks on this host, it counts the processes that were started like this one.
func FindNeighbors(proc fs.FS, pid int, layout Layout) Neighbors {
	known := Neighbors{layout.LocalRanks, layout.LocalRanks}
	if layout.LocalRanks == 1 {
		return known
	}
	rank, ok := readProcess(proc, strconv.Itoa(pid))
	if !ok {
		return Neighbors{max(known.OnHost, 1), max(known.OnCores, 1)}
	}
	line, launcher := ancestry(proc, rank)
	// A mask that the launcher has too, such as a container's, holds for all of its ranks.
	pinned := launcher.cores != "" && launcher.cores != rank.cores
	if layout.LocalRanks > 0 && !pinned {
		return known
	}
	counted := countAlike(proc, line, rank.cores)
	if layout.LocalRanks > 0 {
		return Neighbors{layout.LocalRanks, min(counted.OnCores, layout.LocalRanks)}
	}
	return Neighbors{min(counted.OnHost, layout.WorldSize), min(counted.OnCores, layout.WorldSize)}
}

type process struct{ id, parent, name, cores string }

func readProcess(proc fs.FS, id string) (process, bool) {
	status, err := fs.ReadFile(proc, path.Join(id, "status"))
	p := process{id: id}
	for line := range strings.Lines(string(status)) {
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); key {
		case "Name":
			p.name = value
		case "PPid":
			p.parent = value
		case "Cpus_allowed_list":
			p.cores = value
		case "State":
			if strings.HasPrefix(value, "Z") {
				return p, false
			}
		}
	}
	return p, err == nil
}

// ancestry returns a rank's process and the wrappers around it, such as a shell script, which were started
// with the same rank. The process above those is the launcher.
func ancestry(proc fs.FS, rank process) (line []process, launcher process) {
	own := startedAs(proc, rank.id)
	for p := rank; ; p = launcher {
		line = append(line, p)
		launcher, _ = readProcess(proc, p.parent)
		if own == "" || startedAs(proc, launcher.id) != own {
			return line, launcher
		}
	}
}

// startedAs joins the variables that tell one rank from the next. It is empty if there are none, or if the
// process is another user's.
func startedAs(proc fs.FS, id string) (joined string) {
	environ, _ := fs.ReadFile(proc, path.Join(id, "environ"))
	env := parseEnviron(strings.Split(string(environ), "\x00"))
	for _, name := range []string{"RANK", "LOCAL_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"} {
		if env[name] != "" {
			joined += name + "=" + env[name] + " "
		}
	}
	return joined
}

// countAlike counts the processes that have the parent and the name of one in line, where there are most.
func countAlike(proc fs.FS, line []process, cores string) Neighbors {
	counts := make([]Neighbors, len(line))
	entries, _ := fs.ReadDir(proc, ".") // With no listing, the rank counts as alone.
	for _, entry := range entries {
		if positive(entry.Name()) == 0 {
			continue
		}
		other, ok := readProcess(proc, entry.Name())
		for i, p := range line {
			if !ok || other.parent != p.parent || other.name != p.name {
				continue
			}
			counts[i].OnHost++
			if other.cores == cores {
				counts[i].OnCores++
			}
		}
	}
	most := Neighbors{1, 1}
	for _, n := range counts {
		most = Neighbors{max(most.OnHost, n.OnHost), max(most.OnCores, n.OnCores)}
	}
	return most
}
