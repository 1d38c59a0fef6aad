package tenant

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/roots"
	"github.com/cedar-engine/cedar-engine/registry"
)

// parent is the child's only way to the network.
type parent struct {
	control   control
	lines     chan net.Conn
	transport *http.Transport
	awaited   sync.Map // of awaitedFiles, by name
}

func newParent(c control) *parent {
	p := &parent{control: c, lines: make(chan net.Conn, mostLines)}
	p.transport = &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return p.line(ctx) },
		MaxConnsPerHost: mostLines / 2, MaxIdleConnsPerHost: mostLines / 2, IdleConnTimeout: 20 * time.Second, DisableCompression: true,
	}
	return p
}

func (p *parent) line(ctx context.Context) (net.Conn, error) {
	if err := p.control.signal(); err != nil {
		return nil, err
	}
	select {
	case line := <-p.lines:
		return line, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *parent) ask(ctx context.Context, method, route, target string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://parent"+route, nil)
	if err != nil {
		return nil, err
	}
	copyHeaders(request.Header, header, requestHeaders)
	request.Header.Set(targetHeader, target)
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := faultOf(response); err != nil {
		return nil, err
	}
	return response, nil
}

// takeOver makes a request after which its line carries something other than HTTP.
func (p *parent) takeOver(ctx context.Context, route, target string) (net.Conn, error) {
	line, err := p.line(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { line.Close() })()
	replies := bufio.NewReader(line)
	_, err = fmt.Fprintf(line, "GET %s HTTP/1.1\r\nHost: parent\r\n%s: %s\r\n\r\n", route, targetHeader, target)
	if err == nil {
		var response *http.Response
		if response, err = http.ReadResponse(replies, nil); err == nil {
			err = faultOf(response)
		}
	}
	if err != nil {
		return nil, errors.Join(err, line.Close())
	}
	return bufferedConn{line, replies}, nil
}

type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type awaitedFiles struct {
	arrival chan<- []*os.File
	givenUp <-chan struct{}
}

// awaitFiles makes a request, for which the parent sends at least one descriptor under the name.
func (p *parent) awaitFiles(ctx context.Context, name string, request func() error) ([]*os.File, error) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	arrival := make(chan []*os.File)
	p.awaited.Store(name, awaitedFiles{arrival, ctx.Done()})
	defer p.awaited.Delete(name)
	if err := request(); err != nil {
		return nil, err
	}
	select {
	case files := <-arrival:
		return files, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *parent) deliver(name string, files []*os.File) {
	if waiting, ok := p.awaited.Load(name); ok {
		select {
		case waiting.(awaitedFiles).arrival <- files:
			return
		case <-waiting.(awaitedFiles).givenUp:
		}
	}
	for _, file := range files {
		file.Close()
	}
}

// faultOf closes a reply that is the broker's refusal or failure, and returns that.
func faultOf(response *http.Response) error {
	fault := response.Header.Get(faultHeader)
	if fault == "" {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w, %s", roots.ErrNotGranted, fault)
	}
	return errors.New(fault)
}

// RoundTrip has the parent make one request. A redirect comes back, and so its target is checked like any other.
func (p *parent) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.ask(request.Context(), request.Method, routeFetch, request.URL.String(), request.Header)
	if err == nil {
		response.Request = request
	} else if request.Response != nil {
		err = fmt.Errorf("it redirects to %s://%s%s: %w", request.URL.Scheme, request.URL.Host, request.URL.EscapedPath(), err)
	}
	return response, err
}

func (p *parent) pull(ctx context.Context, reference string) (plugin *registry.Plugin, err error) {
	response, err := p.ask(ctx, http.MethodGet, routePull, reference, nil)
	if errors.Is(err, roots.ErrNotGranted) {
		return nil, fmt.Errorf("%s: %w", reference, err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(data, &plugin)
	}
	return plugin, err
}
