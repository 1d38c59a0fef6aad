package subprocess

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Config says what to run.
type Config struct {
	Name    string   // the plugin's name in the document, for logs and errors
	Command []string // it runs in Env.Dir
	// Workers is the most processes that run at once. Zero means 1.
	Workers int
	// ForkServer, if set, is the address of a running fork server for the Command, on a Unix socket.
	ForkServer string
	// Settings come from op.NewParams, for the parameters that the function Settings lists. Nil means the defaults.
	Settings op.Params
	op.Env
}

// Settings describes the keys that a plugin's entry in a document may have beside `command`.
func Settings() []op.Param {
	return []op.Param{
		{Name: "timeout", Type: op.Any, Default: 60.0,
			Doc: "Seconds, or a time such as 2m, that one call may take before its process is replaced."},
		{Name: "start_timeout", Type: op.Any, Default: 300.0,
			Doc: "Seconds, or a time such as 10m, that a process may take to start, and to set up each step."},
		{Name: "processes", Type: op.Int, Min: new(1.0),
			Doc: "The most processes to run, if fewer than the engine's workers."},
		{Name: "threads", Type: op.Int, Default: 1, Min: new(1.0),
			Doc: "Size of the thread pools of OpenMP, BLAS, torch, OpenCV and Rayon in each process."},
		{Name: "env", Type: op.Any, Doc: "Environment variables to add, by name."},
		{Name: "forks", Type: op.Bool, Default: false,
			Doc: "The command is a fork server: it runs once, and each process is a fork of it."},
		{Name: "assets", Type: op.Any, Doc: "Files that the plugin reads, by name. Their content counts as its code."},
	}
}

type settings struct {
	timeout, startTimeout time.Duration
	processes, threads    int
	env, assets           map[string]string
	inherited             []string
	forks                 bool
}

func readSettings(config Config) (s settings, err error) {
	params := config.Settings
	if params == nil {
		if params, err = op.NewParams(Settings(), nil); err != nil {
			return s, err
		}
	}
	s = settings{processes: max(config.Workers, 1), threads: params.Int("threads"), inherited: config.Environ}
	s.forks = params.Bool("forks")
	if s.inherited == nil {
		s.inherited = os.Environ()
	}
	if s.timeout, err = duration(params, "timeout"); err != nil {
		return s, err
	}
	if s.startTimeout, err = duration(params, "start_timeout"); err != nil {
		return s, err
	}
	if params.Has("processes") {
		s.processes = min(s.processes, params.Int("processes"))
	}
	if s.env, err = textMap(params, "env"); err != nil {
		return s, err
	}
	if s.assets, err = textMap(params, "assets"); err != nil {
		return s, err
	}
	for name, path := range s.assets {
		if s.assets[name], err = storage.Resolve(config.Dir, path); err != nil {
			return s, op.BadParam("assets", "cannot read %s: %w", name, err)
		}
	}
	return s, nil
}

// duration takes the same forms as a Wasm plugin's time limit: seconds, or a time with its unit.
func duration(params op.Params, name string) (time.Duration, error) {
	const year = 365 * 24 * time.Hour
	text := fmt.Sprint(params[name])
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		d, _ := time.ParseDuration(text)
		seconds = d.Seconds()
	}
	if seconds >= 0.001 && seconds <= year.Seconds() {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	return 0, op.BadParam(name, "must be seconds or a time such as 2m, from 1ms to a year, not %s", text)
}

func textMap(params op.Params, name string) (map[string]string, error) {
	raw, ok := params[name].(map[string]any)
	if !ok && params.Has(name) {
		return nil, op.BadParam(name, "must map names to strings")
	}
	texts := map[string]string{}
	for key, value := range raw {
		if texts[key], ok = value.(string); !ok {
			return nil, op.BadParam(name, "must map names to strings: put the value of %s in quotes", key)
		}
	}
	return texts, nil
}

// locate makes a path of the document absolute, as a plugin may change its working directory.
func locate(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// workFolder is where a plugin runs, and so where its steps' paths start. It is the document's folder,
// unless that is closed to a server's tenant.
func workFolder(dir string) string {
	if folder, err := storage.Resolve(dir, "."); err == nil {
		return folder
	}
	return os.TempDir()
}

// environment lists a process's variables. Of two with the same name, the later counts.
func (s settings) environment() []string {
	env := append(slices.Clone(s.inherited),
		"PYTHONHASHSEED=0", // Otherwise the order of a set of strings differs between workers.
		"PYTHONUNBUFFERED=1",
		"TOKENIZERS_PARALLELISM=false",
	)
	for _, name := range []string{
		"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
		"NUMEXPR_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "RAYON_NUM_THREADS",
	} {
		env = append(env, name+"="+strconv.Itoa(s.threads))
	}
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		env = append(env, name+"="+s.env[name])
	}
	return env
}
