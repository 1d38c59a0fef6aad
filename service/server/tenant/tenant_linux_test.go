package tenant

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/unixsocket"
	"github.com/cedar-engine/cedar-engine/service/bundle"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
	"github.com/cedar-engine/cedar-engine/service/internal/protocol"
	"github.com/cedar-engine/cedar-engine/service/session"
)

// These tests send what no client of ours would. tests/test_sandbox.py has what a user can write.
func TestMain(m *testing.M) {
	Enter()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const rows = "version: 1\nsource: {lines: {path: rows.txt}}\nsteps: [{batch: 2}]\n"

func start(t *testing.T) (*Process, Spec) {
	spec := Spec{Name: "ann", Dir: t.TempDir(), Uploads: t.TempDir(), Grants: grants.Grants{Roots: []string{t.TempDir()}}}
	must(0, os.WriteFile(spec.Grants.Roots[0]+"/rows.txt", []byte("one\ntwo\n"), 0o600))
	p := must(Start(t.Context(), spec))
	t.Cleanup(p.Stop)
	return p, spec
}

// ask returns the reply to a request.
func ask(job net.Conn, request protocol.Message) protocol.Message {
	request.ID = 1
	must(job.Write(request.AppendTo(nil)))
	for {
		if reply := must(protocol.Read(job)); reply.Kind != protocol.Log {
			return reply
		}
	}
}

func call(job net.Conn, method string, arguments any) protocol.Message {
	return ask(job, must(protocol.JSON(protocol.Call,
		protocol.Invocation{Version: protocol.Version, Method: method, Arguments: must(json.Marshal(arguments))})))
}

func TestOnlyWasmOfTheTenantsOwnIsLoaded(t *testing.T) {
	p, _ := start(t)
	marker, theirs := t.TempDir()+"/ran", t.TempDir()
	digest := fmt.Sprintf("%x", sha256.Sum256(nil))
	must(0, must(bundle.OpenStore(theirs, bundle.Limits{})).Put(bundle.File{Digest: digest}, strings.NewReader("")))
	for _, c := range []struct {
		plugin string
		sent   bundle.Plugin
		want   string
	}{
		{"{command: [touch, " + marker + "]}", bundle.Plugin{}, "plugin aug: a server runs no `command`"},
		{"aug.wasm", bundle.Plugin{Command: []string{"touch", marker}}, "a server runs no `command`"},
		{"aug.wasm", bundle.Plugin{Module: &bundle.File{Digest: digest}}, "has not been uploaded"},
		{theirs + "/sha256/" + digest, bundle.Plugin{}, "not granted"},
		{"installed://aug", bundle.Plugin{}, "installed no plugins"},
	} {
		manifest := bundle.Manifest{Version: bundle.Version, Plugins: map[string]bundle.Plugin{"aug": c.sent}}
		document := session.Document{Text: rows + "plugins: {aug: " + c.plugin + "}", Path: "/p.yaml", Bundle: must(json.Marshal(manifest))}
		for _, method := range []string{"describe", "open"} {
			job := must(p.Attach(Job{ID: "j"}))
			if reply := call(job, method, document); reply.Kind != protocol.Error || !strings.Contains(string(reply.Body), c.want) {
				t.Errorf("%s of %s: %s", method, c.plugin, reply.Body)
			}
			job.Close()
		}
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("a command ran")
	}
}

func TestTheParentSeesJobsAndTheEnd(t *testing.T) {
	p, spec := start(t)
	job := must(p.Attach(Job{ID: "j"}))
	defer job.Close()
	call(job, "open", session.Document{Text: rows, Path: "/p.yaml"})
	if reply := ask(job, protocol.Message{Kind: protocol.Next}); reply.Kind != protocol.Batch {
		t.Fatalf("%s", reply.Body)
	}
	if jobs := must(p.Snapshot(t.Context())).Jobs; len(jobs) != 1 || jobs[0].ID != "j" || jobs[0].Stats.Samples != 2 || jobs[0].Plan == nil {
		t.Errorf("the snapshot is %+v", jobs)
	}

	if first, second := p.TakeRelayed(), p.TakeRelayed(); first < int64(len(rows)) || second != 0 {
		t.Errorf("the session counts as %d and then %d bytes of relaying", first, second)
	}

	spec.Grants.URLs = []string{"https://data.test/"}
	other := spec
	other.Dir, other.Grants.URLs = t.TempDir(), nil
	if !p.Update(spec) || p.Update(other) || len(p.broker.access.Load().URLs) != 1 {
		t.Error("new URLs must apply to the running process, and only to their own tenant's")
	}
	if spec.Grants.Roots = nil; p.Update(spec) {
		t.Error("new roots must take a new process")
	}

	p.Stop()
	if _, err := job.Read(make([]byte, 1)); err == nil || !strings.Contains(p.Err().Error(), "killed") {
		t.Errorf("the job reads %v, and the process ended with %v", err, p.Err())
	}
}

func TestARootThatIsReplacedByALinkOpensNothing(t *testing.T) {
	root, secret := t.TempDir()+"/data", t.TempDir()
	must(0, errors.Join(os.Mkdir(root, 0o700), os.WriteFile(secret+"/rows.txt", []byte("one\n"), 0o600)))
	spec := Spec{Name: "ann", Dir: t.TempDir(), Grants: grants.Grants{Roots: []string{root}}}
	must(0, errors.Join(spec.Grants.Check("/"), os.Remove(root), os.Symlink(secret, root)))
	p := must(Start(t.Context(), spec))
	defer p.Stop()
	job := must(p.Attach(Job{ID: "j"}))
	defer job.Close()
	if reply := call(job, "open", session.Document{Text: rows, Path: "/p.yaml"}); !strings.Contains(string(reply.Body), "permission denied") {
		t.Errorf("got %s", reply.Body)
	}
}

func TestTheSameGrantsKeepTheirProcess(t *testing.T) {
	spec := Spec{Grants: grants.Grants{Plugins: map[string]grants.Plugin{"a": {Command: []string{"/a"}}, "b": {Command: []string{"/b"}}}}}
	p := &Process{setup: spec.setup(), broker: newBroker(spec)}
	for range 100 {
		if !p.Update(spec) {
			t.Fatal("the order of the plugins took a new process")
		}
	}
}

func TestFewSnapshotsAreReadAtOnce(t *testing.T) {
	ours, theirs, err := unixsocket.Open(unix.SOCK_SEQPACKET)
	must(0, err)
	p, child := &Process{control: control{ours}, reports: make(chan struct{}, mostReports)}, control{must(unixsocket.Conn(theirs))}
	defer child.Close()
	var callers sync.WaitGroup
	waiting, giveUp := context.WithCancel(t.Context())
	for range mostReports {
		callers.Go(func() { _, _ = p.Snapshot(waiting) })
		defer must(child.receive(make([]byte, maxControl), new(controlMessage)))[0].Close()
	}
	brief, stop := context.WithTimeout(t.Context(), time.Millisecond)
	defer stop()
	_, _ = p.Snapshot(brief)
	giveUp()
	callers.Wait()
	ours.Close()
	if _, err := child.receive(make([]byte, maxControl), new(controlMessage)); err == nil {
		t.Error("one more was asked for")
	}
}

func TestUnmappingTheProgramShrinksItsResidentSet(t *testing.T) {
	resident := func() (kB int) {
		_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/smaps_rollup"))), "Rss:")
		must(fmt.Sscan(rest, &kB))
		return kB
	}
	before := resident()
	if unmapProgram(); resident() >= before {
		t.Errorf("%d kB were resident, and %d are", before, resident())
	}
}

func TestAProcessThatIsNotAdmittedIsEnded(t *testing.T) {
	var pid int
	full := errors.New("full")
	_, err := Start(t.Context(), Spec{Dir: t.TempDir(), Started: func(p int) error { pid = p; return full }})
	if _, statErr := os.Stat(fmt.Sprint("/proc/", pid)); err != full || statErr == nil {
		t.Errorf("Start gives %v, and process %d is there: %v", err, pid, statErr == nil)
	}
}

// This test stands in for a tenant's process that writes its own requests.
func TestTheBrokerSignsOnlyReads(t *testing.T) {
	seen := make(chan string, 16)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Method + " " + r.RequestURI + r.Header.Get("X-Amz-Copy-Source")
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>No</Code><Message>%s %s</Message></Error>", r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"))
	}))
	defer store.Close()
	b := newBroker(Spec{Grants: grants.Grants{S3: []grants.S3{{
		Prefix: "s3://data/ann/", Endpoint: store.URL, Region: "r", AccessKeyID: "hidden-id", SecretAccessKey: "hidden-key", SessionToken: "hidden-token",
	}}}})
	front := httptest.NewServer(b.routes())
	defer front.Close()
	for _, c := range []struct{ method, route, target, want string }{
		{"GET", routeFetch, "s3:///data/ann/a?acl&versionId=1", "GET /data/ann/a"},
		{"GET", routeFetch, "s3:///data/ann/a%3Facl", "GET /data/ann/a%3Facl"},
		{"GET", routeFetch, "s3:///data/?policy&prefix=ann/&prefix=bob/", "GET /data/?list-type=2&prefix=ann%2F"},
		{"GET", routeFetch, "s3:///data/?prefix=ann", ""},
		{"GET", routeFetch, "s3:///data?policy", ""},
		{"GET", routeFetch, "s3:///data/ann/%2e%2e/bob/a", ""},
		{"GET", routeFetch, "s3:///", ""},
		{"PUT", routeFetch, "s3:///data/ann/a", ""},
		{"DELETE", routeFetch, "s3:///data/ann/a", ""},
		{"GET", routeFetch, store.URL + "/data/ann/a", ""},
		{"GET", routePull, "oci://" + store.Listener.Addr().String() + "/a:1", ""},
		{"GET", routeWorker, store.Listener.Addr().String(), ""},
	} {
		line := must(net.Dial("tcp", front.Listener.Addr().String()))
		fmt.Fprintf(line, "%s %s HTTP/1.0\r\n%s: %s\r\nX-Amz-Copy-Source: /data/bob/a\r\n\r\n", c.method, c.route, targetHeader, c.target)
		reply, got := string(must(io.ReadAll(line))), ""
		if line.Close(); len(seen) > 0 {
			got = <-seen
		}
		if got != c.want || !strings.HasPrefix(reply, "HTTP/1.0 40") || strings.Contains(reply, "hidden") {
			t.Errorf("%s %s: the store got %q, and the tenant %q", c.method, c.target, got, reply)
		}
	}
}

func TestTheBrokerConnectsOnlyInsideTheTenantsFolder(t *testing.T) {
	top := must(os.MkdirTemp("", "t")) // A socket's path must be short.
	defer os.RemoveAll(top)
	must(0, errors.Join(os.Mkdir(top+"/own", 0o700), os.Symlink("../other", top+"/own/link"), os.Symlink("..", top+"/own/up")))
	for _, name := range []string{"/own/plugin", "/other"} {
		defer must(net.Listen("unix", top+name)).Close()
	}
	for name, want := range map[string]bool{"plugin": true, "../other": false, top + "/other": false, "link": false, "up/other": false} {
		socket, err := dialWithin(top+"/own", name)
		if socket.Close(); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
