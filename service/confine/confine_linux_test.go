//go:build amd64 || arm64

package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// scene is what a test has set up for a child to try. All of it is the test's own.
type scene struct {
	Policy                  Policy
	Root, Work, Outside     string
	TCP, UDP, Unix, Unnamed string
	Neighbour               int
}

const strayFD = 3

func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "confine" && os.Args[1] != "try" {
		os.Exit(m.Run())
	}
	var s scene
	err := json.Unmarshal([]byte(os.Args[2]), &s)
	if err == nil && os.Args[1] == "confine" {
		err = Exec(s.Policy, []string{os.Args[0], "try", os.Args[2]}, nil, strayFD)
	} else if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(s.try())
	}
	if err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
}

func read(path string) error {
	_, err := os.ReadFile(path)
	return err
}

func dial(network, address string) error {
	conn, err := net.DialTimeout(network, address, time.Minute)
	if err == nil {
		conn.Close()
	}
	return err
}

// needed is what a confined process must still be able to do.
func (s scene) needed() map[string]func() error {
	return map[string]func() error{
		"read the root": func() error { return read(s.Root + "/data") },
		"list the root": func() error { _, err := os.ReadDir(s.Root); return err },
		"write its own": func() error {
			return errors.Join(os.WriteFile(s.Work+"/a", nil, 0o600), os.Rename(s.Work+"/a", s.Work+"/b"))
		},
		"signal itself":     func() error { return unix.Kill(os.Getpid(), 0) },
		"collect its trash": func() error { runtime.GC(); return nil },
	}
}

// forbidden is what any process can do to its user's own things, and a confined one cannot.
func (s scene) forbidden() map[string]func() error {
	secret, data, neighbour := s.Outside+"/secret", s.Root+"/data", fmt.Sprintf("/proc/%d/", s.Neighbour)
	return map[string]func() error{
		"read outside":           func() error { return read(secret) },
		"read through a link":    func() error { return read(s.Root + "/link") },
		"read through dots":      func() error { return read(s.Root + "/../outside/secret") },
		"list outside":           func() error { _, err := os.ReadDir(s.Outside); return err },
		"write outside":          func() error { return os.WriteFile(s.Outside+"/new", nil, 0o600) },
		"write in the root":      func() error { return os.WriteFile(s.Root+"/new", nil, 0o600) },
		"remove from the root":   func() error { return os.Remove(s.Root + "/spare") },
		"truncate in the root":   func() error { return os.Truncate(data, 1) },
		"truncate by opening":    func() error { _, err := os.OpenFile(data, os.O_RDONLY|os.O_TRUNC, 0); return err },
		"change a mode":          func() error { return os.Chmod(secret, 0o640) },
		"change times":           func() error { return os.Chtimes(secret, time.Now(), time.Now()) },
		"link to a secret":       func() error { return os.Link(secret, s.Work+"/hard") },
		"make a symbolic link":   func() error { return os.Symlink(secret, s.Work+"/soft") },
		"watch a folder":         func() error { _, err := unix.InotifyInit1(0); return err },
		"use a stray file":       func() error { return readStray() },
		"connect by TCP":         func() error { return dial("tcp", s.TCP) },
		"send by UDP":            func() error { return dial("udp", s.UDP) },
		"connect to a path":      func() error { return dial("unix", s.Unix) },
		"connect to a name":      func() error { return dial("unix", s.Unnamed) },
		"pair datagram sockets":  func() error { _, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); return err },
		"open a datagram socket": func() error { _, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0); return err },
		"signal a neighbour":     func() error { return unix.Kill(s.Neighbour, 0) },
		"signal its thread":      func() error { return unix.Tgkill(s.Neighbour, s.Neighbour, 0) },
		"signal it by a file":    func() error { _, err := unix.FcntlInt(1, unix.F_SETOWN, s.Neighbour); return err },
		"read its environment":   func() error { return read(neighbour + "environ") },
		"read its arguments":     func() error { return read(neighbour + "cmdline") },
		"read its descriptors":   func() error { _, err := os.Readlink(neighbour + "fd/0"); return err },
		"read its limits":        func() error { return unix.Prlimit(s.Neighbour, unix.RLIMIT_CORE, nil, new(unix.Rlimit)) },
		"lower its priority":     func() error { return unix.Setpriority(unix.PRIO_PROCESS, s.Neighbour, 19) },
		"outlive its parent":     func() error { return unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0) },
		"start a session":        func() error { _, err := unix.Setsid(); return err },
	}
}

func readStray() error {
	text := make([]byte, 6)
	if _, _ = unix.Pread(strayFD, text, 0); string(text) != "secret" {
		return errors.New("it is closed")
	}
	return nil
}

// try makes each attempt on a thread of its own, and returns the errors, or "" for a success.
func (s scene) try() map[string]string {
	results := map[string]string{}
	others := map[string]func() error{
		"run a program": func() error { return exec.Command("/bin/sh", "-c", "true").Run() },
		"have it read":  func() error { return exec.Command("/bin/sh", "-c", `read -r a < "$0"`, s.Outside+"/secret").Run() },
		"trace":         func() error { return unix.PtraceSeize(s.Neighbour) },
		"listen":        func() error { _, err := net.Listen("unix", s.Work+"/s"); return err },
	}
	for _, attempts := range []map[string]func() error{s.needed(), s.forbidden(), others} {
		for name, attempt := range attempts {
			var done sync.WaitGroup
			done.Go(func() {
				runtime.LockOSThread()
				results[name] = ""
				if err := attempt(); err != nil {
					results[name] = err.Error()
				}
			})
			done.Wait()
		}
	}
	return results
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newScene(t *testing.T) scene {
	dir := must(os.MkdirTemp("", "c")) // A socket's path must be short.
	t.Cleanup(func() { os.RemoveAll(dir) })
	s := scene{Root: dir + "/root", Work: dir + "/work", Outside: dir + "/outside"}
	s.Policy = Policy{Read: []string{s.Root, dir + "/missing"}, Write: []string{s.Work}}
	must(0, errors.Join(os.Mkdir(s.Root, 0o700), os.Mkdir(s.Work, 0o700), os.Mkdir(s.Outside, 0o700),
		os.WriteFile(s.Root+"/data", []byte("data"), 0o600), os.WriteFile(s.Root+"/spare", nil, 0o600),
		os.WriteFile(s.Outside+"/secret", []byte("secret\n"), 0o600), os.Symlink(s.Outside+"/secret", s.Root+"/link")))
	listen := func(network, address string) string {
		l := must(net.Listen(network, address))
		t.Cleanup(func() { l.Close() })
		return l.Addr().String()
	}
	s.TCP, s.Unix, s.Unnamed = listen("tcp", "127.0.0.1:0"), listen("unix", s.Outside+"/s"), listen("unix", "@"+filepath.Base(dir))
	packets := must(net.ListenPacket("udp", "127.0.0.1:0"))
	neighbour := exec.Command("sleep", "600")
	must(0, neighbour.Start())
	t.Cleanup(func() { _, _, _ = packets.Close(), neighbour.Process.Kill(), neighbour.Wait() })
	s.UDP, s.Neighbour = packets.LocalAddr().String(), neighbour.Process.Pid
	return s
}

func (s scene) run(stage string) (results map[string]string, err error) {
	cmd := exec.Command(os.Args[0], stage, string(must(json.Marshal(s))))
	stray, stderr := must(os.Open(s.Outside+"/secret")), new(strings.Builder)
	defer stray.Close()
	cmd.ExtraFiles, cmd.Stderr = []*os.File{stray}, stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, stderr)
	}
	return results, json.Unmarshal(output, &results)
}

// Without this the refusals below could be the scene's own fault.
func TestEveryAttemptSucceedsWithoutWalls(t *testing.T) {
	for name, failure := range must(newScene(t).run("try")) {
		// Yama may forbid tracing anyway.
		if failure != "" && name != "trace" {
			t.Errorf("%s: %s", name, failure)
		}
	}
}

func expect(t *testing.T, s scene, alsoAllowed ...string) {
	results := must(s.run("confine"))
	allowed := s.needed()
	for _, name := range alsoAllowed {
		allowed[name] = nil
	}
	for name, failure := range results {
		if _, ok := allowed[name]; ok != (failure == "") {
			t.Errorf("%s: allowed is %v, and the error is %q", name, ok, failure)
		}
	}
	if data := must(os.ReadFile(s.Root + "/data")); string(data) != "data" || len(results) < len(s.forbidden()) {
		t.Errorf("the root's file holds %q after %d attempts", data, len(results))
	}
}

func TestEveryVersionOfLandlockConfines(t *testing.T) {
	support := Probe()
	if err := support.Check(false); err != nil {
		t.Fatal(err)
	}
	for abi := 1; abi <= support.ABI; abi++ {
		t.Run(fmt.Sprint(abi), func(t *testing.T) {
			s := newScene(t)
			s.Policy.MaxABI = abi
			expect(t, s)
		})
	}
}

// The gaps of an older kernel are exactly those that Check names.
func TestProgramsShareTheWalls(t *testing.T) {
	for _, abi := range []int{1, abiScopes - 1, abiScopes, abiSockets} {
		s := newScene(t)
		abi = min(abi, Probe().ABI)
		s.Policy.Programs, s.Policy.MaxABI = true, abi
		allowed := []string{"run a program", "listen"}
		if abi < abiScopes {
			if _, err := s.run("confine"); err == nil || !strings.Contains(err.Error(), "need version 6 of Landlock") {
				t.Errorf("version %d: the error is %v", abi, err)
			}
			s.Policy.Lenient, allowed = true, append(allowed, "signal a neighbour", "signal its thread")
		}
		t.Run(fmt.Sprint(abi), func(t *testing.T) { expect(t, s, allowed...) })
	}
}
