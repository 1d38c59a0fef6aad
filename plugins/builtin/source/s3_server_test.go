package source_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const accessKey, secretKey = "reader", "a secret for this test"

// startS3 runs SeaweedFS on loopback with the bucket "data", and returns its address and a way to
// write objects.
func startS3(t *testing.T) (address string, put func(key string, content []byte)) {
	weed, err := exec.LookPath(cmp.Or(os.Getenv("CEDAR_WEED"), "weed"))
	if err != nil {
		t.Skip("SeaweedFS is not installed; `make test` installs it")
	}
	dir, err := os.MkdirTemp("", "weed") // short, since it holds sockets
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	identities := write(t, dir, "s3.json", fmt.Sprintf(
		`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`, accessKey, secretKey))
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=256", "-volume.max=20", "-volume.minFreeSpace=0", "-filer.localSocket=" + dir + "/filer.sock",
		"-s3", "-s3.iam=false", "-s3.port.iceberg=0", "-s3.config=" + identities, "-s3.localSocket=" + dir + "/s3.sock",
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	var log bytes.Buffer
	server := exec.CommandContext(t.Context(), weed, args...)
	server.Dir, server.Env, server.Stderr = dir, []string{"HOME=" + dir}, &log
	must(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Logf("the end of the server's log:\n%s", log.Bytes()[max(0, log.Len()-1000):])
		}
	})

	address = fmt.Sprint("127.0.0.1:", ports[0])
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1"})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for client.MakeBucket(ctx, "data", minio.MakeBucketOptions{}) != nil {
		must(t, ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
	return address, func(key string, content []byte) {
		_, err := client.PutObject(t.Context(), "data", key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
		must(t, err)
	}
}

func freePorts(t *testing.T, n int) (ports []int) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		ports = append(ports, l.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// useS3 hides the user's own AWS settings, and points the sources at an endpoint.
func useS3(t *testing.T, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.Contains(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
}

// faultyProxy counts requests. While it is faulty, it delays, throttles, drops and cuts them in turn.
type faultyProxy struct {
	*httptest.Server
	faulty          atomic.Bool
	requests, bytes atomic.Int64
}

func newFaultyProxy(t *testing.T, address string) *faultyProxy {
	p := &faultyProxy{}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &meteredWriter{ResponseWriter: w, proxy: p, left: 1 << 40}
		if turn := p.requests.Add(1) % 9; p.faulty.Load() {
			switch turn {
			case 1:
				time.Sleep(20 * time.Millisecond)
			case 2:
				http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
				return
			case 4:
				panic(http.ErrAbortHandler)
			case 6:
				out.left = 150
			}
		}
		forward.ServeHTTP(out, r)
	}))
	t.Cleanup(p.Close)
	return p
}

type meteredWriter struct {
	http.ResponseWriter
	proxy *faultyProxy
	left  int
}

func (w *meteredWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data[:min(len(data), w.left)])
	w.proxy.bytes.Add(int64(n))
	if w.left -= n; n < len(data) {
		w.ResponseWriter.(http.Flusher).Flush()
		return n, io.ErrShortWrite
	}
	return n, err
}
