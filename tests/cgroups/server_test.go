//go:build cgroups

// Package cgroups_test drives `cedar-engine serve` in a delegated cgroup v2. `make test-cgroups` provides one.
package cgroups_test

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These labels make wasmhost's faults.c loop, and pass a sample on.
const spin, pass = -100, 1

// bin is the folder of the tests, the engine and faults.wasm.
var bin = filepath.Dir(must(os.Executable()))

var engine = filepath.Join(bin, "cedar-engine")

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func read(path ...string) string {
	text, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(text))
}

func write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// field is the number that follows a word.
func field(text, word string) float64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == word {
			return must(strconv.ParseFloat(words[1], 64))
		}
	}
	return 0
}

func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func cgroupOf(pid int) string {
	return "/sys/fs/cgroup" + strings.TrimPrefix(read("/proc", strconv.Itoa(pid), "cgroup"), "0::")
}

var delegated = cgroupOf(os.Getpid())

// newCgroup is empty and has the controllers, as that of a service with Delegate=yes.
func newCgroup(t *testing.T) string {
	own := filepath.Join(delegated, "tests")
	check(os.MkdirAll(own, 0o755))
	write(own, "cgroup.procs", "0")
	write(delegated, "cgroup.subtree_control", "+cpu +memory +pids")
	dir := must(os.MkdirTemp(delegated, "server"))
	check(syscall.Setxattr(dir, "user.delegate", []byte("1"), 0))
	t.Cleanup(func() { write(dir, "cgroup.kill", "1") })
	return dir
}

type object = map[string]any

// A server's tenants each have their name as their token, and the folder data as their root.
type server struct {
	t                 *testing.T
	file, state, data string
	config            object
	address           string
	command           *exec.Cmd
	cgroup, first     string // the cgroup that it divides, and the one that it starts in
}

func token(tenant string) string { return "the-token-of-the-tenant-" + tenant }

func newServer(t *testing.T, tenants map[string]object) *server {
	home, cgroup := t.TempDir(), newCgroup(t)
	s := &server{t: t, file: filepath.Join(home, "server.yaml"), state: filepath.Join(home, "state"), data: t.TempDir(), cgroup: cgroup, first: cgroup}
	s.config = object{"state": s.state, "listen": "127.0.0.1:0", "timeouts": object{"drain": "1ms"}}
	s.configure(tenants)
	return s
}

func (s *server) configure(tenants map[string]object) {
	for name, tenant := range tenants {
		tenant["roots"] = []string{s.data}
		tenant["tokens"] = []object{{"sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(token(name))))}}
	}
	s.config["tenants"] = tenants
	s.save()
}

func (s *server) save() {
	s.config["version"] = 1
	check(os.Rename(write(filepath.Dir(s.file), "new", string(must(json.Marshal(s.config)))), s.file))
}

// tryStart returns what a server printed if it did not start. The wrapper is a command that runs it.
func (s *server) tryStart(wrapper ...string) (refusal string) {
	words := append(wrapper, engine, "serve", "--config", s.file, "--json")
	command := exec.Command(words[0], words[1:]...)
	cgroup := must(os.Open(s.first))
	defer cgroup.Close()
	var log bytes.Buffer
	command.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	command.Stderr = &log
	out := bufio.NewReader(must(command.StdoutPipe()))
	check(command.Start())
	line, err := out.ReadBytes('\n')
	if err != nil {
		return fmt.Sprint(command.Wait(), ": ", log.String())
	}
	var started struct{ Address string }
	check(json.Unmarshal(line, &started))
	s.address, s.command = started.Address, command
	s.t.Cleanup(func() {
		_, _ = command.Process.Signal(syscall.SIGTERM), command.Wait() // It may have ended.
		if s.t.Failed() {
			s.t.Log(log.String())
		}
	})
	return ""
}

func (s *server) start(wrapper ...string) {
	s.t.Helper()
	if refusal := s.tryStart(wrapper...); refusal != "" {
		s.t.Fatal(refusal)
	}
}

// audited waits until the audit log has a text at least so many times.
func (s *server) audited(text string, times int) {
	s.t.Helper()
	waitFor(s.t, text, func() bool { return strings.Count(read(s.state, "audit.log"), text) >= times })
}

func (s *server) metric(tenant, name string) float64 {
	request := must(http.NewRequest(http.MethodGet, "http://"+s.address+"/metrics", nil))
	request.Header.Set("Authorization", "Bearer "+token(tenant))
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return field(string(must(io.ReadAll(response.Body))), fmt.Sprintf("cedar_tenant_%s{tenant=%q}", name, tenant))
}

func (s *server) tenantCgroup(tenant string) string {
	return filepath.Join(s.cgroup, "tenants", "_"+tenant)
}

// processCgroup is that of the tenant's one process, or "".
func (s *server) processCgroup(tenant string) string {
	if found := must(filepath.Glob(s.tenantCgroup(tenant) + "/[0-9]*")); len(found) == 1 {
		return found[0]
	}
	return ""
}

type job struct {
	*exec.Cmd
	output bytes.Buffer
}

// run starts a client whose pipeline gives the plugin 16 samples with a label.
func (s *server) run(tenant string, plugin object, label int, flags ...string) *job {
	rows := write(s.data, fmt.Sprintf("%s%d.jsonl", tenant, label), strings.Repeat(fmt.Sprintf("{\"label\": %d}\n", label), 16))
	document := object{"version": 1, "source": object{"jsonl": object{"path": rows}}, "plugins": object{"guest": plugin}, "steps": []string{"guest.act"}}
	file := write(s.data, tenant+".yaml", string(must(json.Marshal(document))))
	j := &job{Cmd: exec.Command(engine, append([]string{"run", file, "--server", s.address}, flags...)...)}
	j.Env = append(os.Environ(), "CEDAR_TOKEN="+token(tenant), "CEDAR_CACHE_DIR="+s.t.TempDir())
	j.Stdout, j.Stderr = &j.output, &j.output
	check(j.Start())
	s.t.Cleanup(j.stop)
	return j
}

func (j *job) stop() { _, _ = j.Process.Kill(), j.Wait() } // It may have ended.

func (j *job) failsWith(t *testing.T, parts ...string) {
	t.Helper()
	defer time.AfterFunc(2*time.Minute, func() { _ = j.Process.Kill() }).Stop()
	err := j.Wait()
	for _, part := range parts {
		if err == nil || !strings.Contains(j.output.String(), part) {
			t.Errorf("want a failure with %q, got %v:\n%s", part, err, &j.output)
		}
	}
}

func (j *job) succeeds(t *testing.T) {
	t.Helper()
	if err := j.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, &j.output)
	}
}

// wasm is a plugin that may take an hour and that much memory.
func wasm(file, memory string) object {
	return object{"path": filepath.Join(bin, file), "limits": object{"time": "1h", "memory": memory}}
}

var faults = wasm("faults.wasm", "32MiB")

// spinning returns once each tenant has a job that takes all the CPU that it gets.
func (s *server) spinning(tenants ...string) (jobs []*job) {
	for _, tenant := range tenants {
		jobs = append(jobs, s.run(tenant, faults, spin))
	}
	for _, tenant := range tenants {
		waitFor(s.t, tenant+" to spin", func() bool { return s.cpuOf(tenant) > 3 })
	}
	return jobs
}

// installed is the entry of a tenant whose plugin is a shell script.
func installed(script string) object {
	return object{"plugins": object{"script": object{"command": []string{"/bin/sh", "-c", script}, "read": []string{bin}}}}
}

var script = object{"path": "installed://script"}
