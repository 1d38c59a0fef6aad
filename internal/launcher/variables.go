package launcher

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// variables are an environment. One that is empty counts as not set.
type variables map[string]string

func parseEnviron(environ []string) variables {
	env := variables{}
	for _, item := range environ {
		name, value, _ := strings.Cut(item, "=")
		env[name] = strings.TrimSpace(value)
	}
	return env
}

// count is the first of the variables that holds a positive number, or 0.
func (env variables) count(names ...string) int {
	for _, name := range names {
		if n := positive(env[name]); n > 0 {
			return n
		}
	}
	return 0
}

// positive is the number in a text, or 0. The bound keeps products of counts from overflowing.
func positive(text string) int {
	n, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0
	}
	return int(n)
}

// unless returns given, or else the variable's number, or else nil.
func (env variables) unless(given *int, name string) (*int, error) {
	if given != nil || env[name] == "" {
		return given, nil
	}
	n, err := strconv.Atoi(env[name])
	if err != nil {
		return nil, fmt.Errorf("the variable %s must be an integer, not %q", name, env[name])
	}
	return &n, nil
}

// tasks are the processes that Slurm or MPI started together. A count is 0 if it is not known.
type tasks struct {
	launcher string
	evidence string // the variable that shows how many there are
	job      string
	size     int
	local    int
	rank     int
	hasRank  bool
}

func (t tasks) several() bool { return t.size > 1 || t.rank > 0 }

// taskVariables are the names under which a launcher describes its tasks.
type taskVariables struct {
	launcher, size, rank string
	local                []string
}

// mpi lists the launchers that come before Slurm. They start their daemons with srun, whose variables then
// count those daemons.
var mpi = []taskVariables{
	{"Open MPI", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", []string{"OMPI_COMM_WORLD_LOCAL_SIZE"}},
	{"MVAPICH", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_RANK", []string{"MV2_COMM_WORLD_LOCAL_SIZE"}},
	// The Hydra of MPICH and Intel MPI, Cray's PALS, and srun --mpi=pmi2.
	{"MPI", "PMI_SIZE", "PMI_RANK", []string{"MPI_LOCALNRANKS", "PMI_LOCAL_SIZE", "PALS_LOCAL_SIZE"}},
}

func (env variables) tasks() tasks {
	step := env.slurmStep()
	for _, names := range mpi {
		t := env.read(names)
		if t.size == 0 {
			continue
		}
		t.job = cmp.Or(env["PMIX_NAMESPACE"], env["PALS_APID"])
		if t.local == 0 && t.size == step.size {
			t.local = step.local
			t.job = step.job
		}
		return t
	}
	if step.size > 1 {
		return step
	}
	// PMIx, and Hydra with -pmi-port, tell the size only to a process that connects to them.
	local := env.count("MPI_LOCALNRANKS", "PMI_LOCAL_SIZE", "PALS_LOCAL_SIZE")
	for _, name := range []string{"PMIX_RANK", "PMI_RANK", "PMI_ID"} {
		if rank := env.count(name); rank > 0 {
			return tasks{launcher: "MPI", evidence: name + "=" + env[name], rank: rank, local: local}
		}
	}
	return step
}

func (env variables) read(names taskVariables) tasks {
	return tasks{
		launcher: names.launcher,
		evidence: names.size + "=" + env[names.size],
		size:     env.count(names.size),
		local:    env.count(names.local...),
		rank:     env.count(names.rank),
		hasRank:  env[names.rank] != "",
	}
}

// slurmStep describes the tasks of srun. sbatch and salloc set SLURM_NTASKS too, for the whole allocation,
// though they run one process. Their steps have no id, or one just below 2^32, which positive rejects.
func (env variables) slurmStep() tasks {
	id := cmp.Or(env["SLURM_STEP_ID"], env["SLURM_STEPID"])
	names := taskVariables{launcher: "Slurm", size: "SLURM_STEP_NUM_TASKS", rank: "SLURM_PROCID"}
	numbered := id == "0" || positive(id) > 0
	switch {
	case id != "" && !numbered:
		return tasks{}
	case env[names.size] != "":
	case numbered || env.count(names.rank) > 0:
		names.size = "SLURM_NTASKS"
	default:
		return tasks{}
	}
	t := env.read(names)
	perNode := cmp.Or(env["SLURM_STEP_TASKS_PER_NODE"], env["SLURM_TASKS_PER_NODE"], env["SLURM_NTASKS_PER_NODE"])
	t.local = min(tasksOnNode(perNode, env.count("SLURM_NODEID")), t.size)
	if job := env["SLURM_JOB_ID"]; job != "" {
		t.job = job + "." + id
	}
	return t
}

// tasksOnNode reads a list such as "2(x3),1", which gives three nodes two tasks each and the fourth one.
// The last count stands for any further nodes.
func tasksOnNode(list string, node int) (count int) {
	for item := range strings.SplitSeq(list, ",") {
		number, times, _ := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		count = positive(number)
		node -= max(positive(times), 1)
		if node < 0 {
			break
		}
	}
	return count
}
