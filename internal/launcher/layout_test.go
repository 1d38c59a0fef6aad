package launcher

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// What each launcher gives its second process, or under Slurm the second task on its fourth node.
const (
	torchrun  = "RANK=1 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 MASTER_ADDR=a MASTER_PORT=1 "
	deepSpeed = "RANK=1 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_SIZE=4 MASTER_ADDR=a MASTER_PORT=1 "
	lightning = "WORLD_SIZE=4 LOCAL_RANK=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1 MASTER_PORT=1 "
	sbatch    = "SLURM_JOB_ID=7 SLURM_NTASKS=14 SLURM_PROCID=0 SLURM_NODEID=0 SLURM_TASKS_PER_NODE=4(x3),2 SLURM_JOB_NUM_NODES=4 "
	srun      = sbatch + "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=14 SLURM_STEP_TASKS_PER_NODE=4(x3),2 SLURM_PROCID=13 SLURM_NODEID=3 "
	onePerBox = sbatch + "SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) "
	openMPI   = "OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_RANK=1 PMIX_NAMESPACE=9 "
	hydra     = "PMI_SIZE=6 PMI_RANK=1 MPI_LOCALNRANKS=2 "
)

func describe(r Request, environ string) string {
	r.Environ = strings.Fields(environ)
	l, err := Find(r, InPython)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d of %d, %d here, by %s", l.Rank, l.WorldSize, l.LocalRanks, l.Origin)
}

func TestEachLauncherGivesItsLayout(t *testing.T) {
	group := func(rank, size int) Request { return Request{Group: &Group{rank, size, "the group"}} }
	alone, provisional := Request{WorldSize: new(1)}, Request{Provisional: true}
	for _, c := range []struct {
		name, environ string
		request       Request
		want          string
	}{
		{"no launcher", "", Request{}, "0 of 1, 1 here, by default"},
		{"empty variables", "RANK= WORLD_SIZE=", Request{}, "0 of 1, 1 here, by default"},
		{"torchrun", torchrun, Request{}, "1 of 16, 8 here, by the environment"},
		{"torchrun under srun", onePerBox + torchrun, Request{}, "1 of 16, 8 here, by the environment"},
		{"validation on one rank", torchrun, alone, "0 of 1, 8 here, by the arguments"},
		{"a data-parallel rank", torchrun, Request{Rank: new(0), WorldSize: new(2)}, "0 of 2, 8 here, by the arguments"},
		{"a group before the variables", torchrun, group(2, 4), "2 of 4, 8 here, by the group"},
		{"DeepSpeed", deepSpeed, Request{}, "1 of 16, 4 here, by the environment"},
		{"another program's LOCAL_SIZE", "LOCAL_SIZE=64", Request{}, "0 of 1, 1 here, by default"},
		{"Lightning before its group", lightning, Request{}, "1 of 4, 4 here, by the environment"},
		{"Lightning on another node", lightning + "NODE_RANK=1", Request{}, "the world size is 4 but the rank is not known: give rank="},
		{"Lightning, provisionally", lightning + "NODE_RANK=1", provisional, "1 of 4, 4 here, by a guess"},
		{"Lightning", lightning, group(1, 4), "1 of 4, 4 here, by the group"},
		{"mp.spawn", "MASTER_ADDR=localhost", group(1, 8), "1 of 8, 8 here, by the group"},
		{"mp.spawn under srun", onePerBox, group(1, 16), "1 of 16, 8 here, by the group"},
		{"mp.spawn under sbatch", sbatch + "SLURM_JOB_NUM_NODES=1", group(1, 8), "1 of 8, 8 here, by the group"},
		{"JAX", "", group(1, 8), "1 of 8, 0 here, by the group"},
		{"arguments alone", "", Request{Rank: new(1), WorldSize: new(8)}, "1 of 8, 0 here, by the arguments"},

		{"sbatch", sbatch, Request{}, "0 of 1, 1 here, by default"},
		{"a job array", sbatch + "SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_COUNT=8", Request{}, "0 of 1, 1 here"},
		{"salloc's shell", sbatch + "SLURM_STEP_ID=4294967290", Request{}, "0 of 1, 1 here"},
		{"one task of a large allocation", sbatch + "SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=1", Request{}, "0 of 1, 1 here"},
		{"srun", srun, Request{}, "(SLURM_STEP_NUM_TASKS=14)"},
		{"srun's first task", srun + "SLURM_PROCID=0", Request{}, "give rank= and world_size=, or set RANK and WORLD_SIZE. For each to read all of it, give world_size=1"},
		{"srun with only RANK", srun + "RANK=0", Request{}, "Slurm started"},
		{"srun, provisionally", srun, provisional, "13 of 14, 2 here, by a guess"},
		{"srun with a rank", srun, Request{Rank: new(13)}, "13 of 14, 2 here, by Slurm"},
		{"srun with the world size", srun, Request{WorldSize: new(14)}, "13 of 14, 2 here, by Slurm"},
		{"srun with another world size", srun, Request{WorldSize: new(7)}, "the rank is not known"},
		{"srun with a group", srun + "SLURM_NODEID=2", group(9, 14), "9 of 14, 4 here, by the group"},
		{"separate experiments", srun, alone, "0 of 1, 2 here, by the arguments"},
		{"srun --mpi=pmi2", srun + "PMI_SIZE=14 PMI_RANK=13", Request{Rank: new(13)}, "13 of 14, 2 here, by MPI"},

		{"Open MPI", openMPI, Request{}, "Open MPI started"},
		{"Open MPI under Slurm", onePerBox + openMPI, Request{Rank: new(1)}, "1 of 6, 3 here, by Open MPI"},
		{"mpirun -np 1 under Slurm", onePerBox + "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0", Request{}, "0 of 1, 1 here"},
		{"Hydra", hydra, Request{}, "(PMI_SIZE=6)"},
		{"Hydra with a group", hydra, group(1, 6), "1 of 6, 2 here"},
		{"PMIx", "PMIX_RANK=3", Request{}, "(PMIX_RANK=3)"},

		{"a rank with no world", "RANK=3", Request{}, "give world_size= too"},
		{"a rank past the world", "RANK=2 WORLD_SIZE=2", Request{}, "no rank 2 in a world of size 2"},
		{"an empty world", "", Request{WorldSize: new(0)}, "world of size 0"},
		{"a malformed rank", "RANK=x WORLD_SIZE=2", Request{}, `RANK must be an integer, not "x"`},
		{"a malformed rank that is not needed", "RANK=x WORLD_SIZE=y", alone, "0 of 1, 1 here"},
	} {
		if got := describe(c.request, c.environ); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestOnlyRanksOfOneJobHaveItsName(t *testing.T) {
	job := func(environ string, rank, size int) string {
		l, err := Find(Request{Rank: &rank, WorldSize: &size, Environ: strings.Fields(environ)}, InGo)
		if err != nil {
			t.Fatal(err)
		}
		return l.Job
	}
	for environ, other := range map[string]string{torchrun: "MASTER_PORT=2", srun: "SLURM_STEP_ID=1", openMPI: "PMIX_NAMESPACE=8"} {
		size := map[string]int{torchrun: 16, srun: 14, openMPI: 6}[environ]
		name := job(environ, 0, size)
		if name == "" || name != job(environ, 1, size) || name == job(environ+other, 0, size) {
			t.Errorf("%s: the job is %q", environ, name)
		}
	}
	if name := job(srun+"MASTER_PORT=1", 0, 1); name != "" {
		t.Errorf("separate experiments are the job %q", name)
	}
}

// Whatever the variables hold, a layout can be opened, one rank reads everything, and a guess is the only
// thing that being provisional adds.
func checkAnyEnvironment(t interface{ Fatalf(string, ...any) }, environ []string) {
	if l, err := Find(Request{WorldSize: new(1), Environ: environ}, InGo); err != nil || l.Rank != 0 || l.WorldSize != 1 {
		t.Fatalf("alone: %+v, %v", l, err)
	}
	strict, refusal := Find(Request{Environ: environ}, InGo)
	l, err := Find(Request{Environ: environ, Provisional: true}, InGo)
	if err == nil && (l.Rank < 0 || l.Rank >= l.WorldSize || l.LocalRanks < 0 || l.Provisional != (refusal != nil)) {
		t.Fatalf("%+v, where a strict request gives %v", l, refusal)
	}
	if refusal == nil && l != strict {
		t.Fatalf("%+v differs from %+v", l, strict)
	}
}

func TestAnyMixOfVariablesIsSound(t *testing.T) {
	items := strings.Fields(torchrun + deepSpeed + lightning + srun + onePerBox + openMPI + hydra + "RANK=-1 WORLD_SIZE=1 SLURM_STEP_ID=x")
	rapid.Check(t, func(t *rapid.T) {
		checkAnyEnvironment(t, rapid.SliceOf(rapid.SampledFrom(items)).Draw(t, "environ"))
	})
}

func FuzzVariables(f *testing.F) {
	for _, environ := range []string{torchrun, lightning, srun, openMPI, hydra} {
		f.Add(environ)
	}
	f.Fuzz(func(t *testing.T, environ string) { checkAnyEnvironment(t, strings.Fields(environ)) })
}
