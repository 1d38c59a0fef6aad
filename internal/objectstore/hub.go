package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// hub is the storage.Store of the Hugging Face Hub. It first ties a name's revision to a commit, whose files never change.
type hub struct {
	service   Service
	relayed   bool
	retrier   *retrier
	revisions *op.Revisions
	cache     hubCache

	resolving sync.Mutex
	offline   sync.Map // of the repositories whose Hub could not be reached
	described memo[hubName, hubFile]

	listing sync.Mutex
	trees   sync.Map // of tree, by the hubName of its folder
}

// hubFile describes a file of a commit.
type hubFile struct {
	size int64
	// digest names the content in the cache: Git's id of it, or the SHA-256 of a large file.
	digest string
}

// info sets Touched too, which gives each content its own index: runs may read several commits of one path at once.
func (f hubFile) info() storage.Info {
	stamp := xxhash.Sum64String(f.digest)
	return storage.Info{Size: f.size, Stamp: stamp, Touched: stamp}
}

func newHub(r *retrier, revisions *op.Revisions) (*hub, error) {
	h := &hub{retrier: r, revisions: cmp.Or(revisions, &op.Revisions{}), cache: newHubCache()}
	if through := relay.Load(); through != nil {
		h.service, h.relayed = relayed{"hf", *through}, true
		return h, nil
	}
	if _, err := parseEndpoint(hubEndpoint(), "HF_ENDPOINT"); err != nil {
		return nil, err
	}
	var err error
	h.service, err = NewHub(hubEndpoint(), hubToken, newTransport())
	return h, err
}

// Stat implements storage.Store.
func (h *hub) Stat(ctx context.Context, name string) (storage.Info, error) {
	n, err := h.pin(ctx, name)
	if err != nil {
		return storage.Info{}, err
	}
	file, err := h.describe(ctx, n)
	if err == nil {
		return file.info(), nil
	}
	// A glob is tried as a name first, which is not worth two requests.
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(n.path, "*") {
		return storage.Info{}, err
	}
	if n.path == "" {
		return storage.Info{IsFolder: true}, nil
	}
	files, err := h.tree(ctx, n)
	if err == nil && !files.hasFolder(n.path) {
		err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return storage.Info{IsFolder: true}, err
}

// Open implements storage.Store. It prefers the cache's copy.
func (h *hub) Open(ctx context.Context, name string) (storage.File, error) {
	n, err := h.pin(ctx, name)
	if err != nil {
		return nil, err
	}
	found, err := h.describe(ctx, n)
	if err != nil {
		return nil, err
	}
	if path := h.cache.content(n, found); path != "" {
		local, err := storage.Local().Open(ctx, path)
		if err == nil {
			return cachedFile{local, found.info()}, nil
		}
	}
	if h.isOffline(n) {
		return nil, h.notCached(n)
	}
	return h.remoteFile(n, found), nil
}

// cachedFile is described as on the Hub, so that indexes and cache entries do not depend on where it is read.
type cachedFile struct {
	storage.File
	info storage.Info
}

func (f cachedFile) Info() storage.Info { return f.info }

func (h *hub) remoteFile(n hubName, found hubFile) *file {
	return &file{hubReader{h, n}, h.retrier, n.String(), found.info()}
}

type hubReader struct {
	hub  *hub
	name hubName
}

func (r hubReader) get(ctx context.Context, _ string, stamp uint64, offset, n int64) (io.ReadCloser, uint64, error) {
	request := r.name.request(Read)
	request.Range = byteRange(offset, n)
	response, err := r.hub.ask(ctx, request)
	if err != nil {
		return nil, 0, err
	}
	return response.Body, stamp, seek(response.Body, response.Header, offset)
}

// describe finds a file of a commit, and gives fs.ErrNotExist for a folder too.
func (h *hub) describe(ctx context.Context, n hubName) (hubFile, error) {
	if files, ok := h.knownTree(n); ok {
		if file, ok := files.find(n.path); ok {
			return file, nil
		}
		return hubFile{}, fmt.Errorf("%s: %w", n, fs.ErrNotExist)
	}
	if file, ok := h.described.get(n); ok {
		return file, nil
	}
	if file, ok := h.cache.describe(n); ok {
		return file, nil
	}
	if n.path == "" || h.isOffline(n) || strings.Contains(n.path, "*") {
		return hubFile{}, fmt.Errorf("%s: %w", n, fs.ErrNotExist)
	}
	file, _, err := h.head(ctx, n)
	return file, err
}

// head asks the Hub about a file. It returns the revision's commit if the reply names it, as it may for a missing file too.
func (h *hub) head(ctx context.Context, n hubName) (file hubFile, commit string, err error) {
	var header http.Header
	err = h.retrier.do(ctx, n.String(), func(ctx context.Context, _ func()) error {
		response, err := h.ask(ctx, n.request(Describe))
		if response != nil {
			header = response.Header
			_ = response.Body.Close() // It is empty.
		}
		return err
	})
	if commit = header.Get(headerCommit); !commitForm.MatchString(commit) {
		commit = ""
	}
	if err != nil {
		return file, commit, err
	}
	if file.size, err = strconv.ParseInt(header.Get(headerSize), 10, 64); err != nil || file.size < 0 {
		return file, "", op.Fatal(fmt.Errorf("%s: the server does not state the file's size; check HF_ENDPOINT and any proxy", n))
	}
	n.revision = cmp.Or(commit, n.revision)
	tag := cmp.Or(header.Get(headerLinkedTag), header.Get("Etag"))
	file.digest = digestOr(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`), n)
	if commitForm.MatchString(n.revision) {
		h.described.set(n, file)
	}
	return file, commit, nil
}

// errNoEntry is the Hub's own word that a commit has no such file. A mirror's bare 404 is less sure.
var errNoEntry = fmt.Errorf("%w", fs.ErrNotExist)

// ask makes one attempt. With an error that the Hub has answered, it still returns the reply, closed.
func (h *hub) ask(ctx context.Context, r Request) (*http.Response, error) {
	response, err := send(ctx, h.service, r)
	if limited, ok := errors.AsType[busy](err); ok && limited.status == http.StatusTooManyRequests && h.isAnonymous() {
		return nil, fmt.Errorf("%w (a token in HF_TOKEN raises the Hub's limit)", err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
		return response, nil
	}
	_ = response.Body.Close() // Its text could quote the request.
	return response, h.explain(r, response.StatusCode, response.Header.Get(headerErrorCode))
}

func (h *hub) isAnonymous() bool {
	token, _ := hubToken() // A request reports that.
	return token == "" && !h.relayed
}

func (h *hub) explain(r Request, status int, code string) error {
	if code == "EntryNotFound" {
		return permanent{errNoEntry}
	}
	advice := "check that the token in HF_TOKEN, or from `hf auth login`, is valid and may read it"
	if h.relayed {
		advice = "the server's operator must give the grant a token that may read it"
	} else if h.isAnonymous() {
		advice = "no token was found: set HF_TOKEN, or run `hf auth login`"
	}
	switch {
	case code == "RevisionNotFound":
		return refusal(fmt.Errorf("the repository has no branch, tag or commit %q", r.Version))
	case code == "GatedRepo":
		return refusal(fmt.Errorf("the repository is gated, so accept its terms on its page on the Hub; %s", advice))
	case code == "RepoNotFound" || status == http.StatusUnauthorized || status == http.StatusNotFound && r.Action == Revision:
		hint := ""
		if strings.HasPrefix(r.Place, "models/") {
			hint = ", which for a dataset starts with hf://datasets/"
		}
		return refusal(fmt.Errorf("there is no such repository, or it is private. Check the name%s. If it is private, %s", hint, advice))
	case status == http.StatusNotFound:
		return permanent{fs.ErrNotExist}
	case status == http.StatusRequestedRangeNotSatisfiable:
		return permanent{storage.ErrChanged}
	case status == http.StatusForbidden:
		return refusal(fmt.Errorf("access is denied (%s); %s", cmp.Or(code, answers(status)), advice))
	}
	return refusal(errors.New(answers(status)))
}

func (h *hub) isOffline(n hubName) bool {
	_, unreachable := h.offline.Load(n.repository)
	return unreachable || hubOffline()
}

func (h *hub) whyOffline() string {
	if hubOffline() {
		return offlineVariable + " is set"
	}
	return "the Hub cannot be reached"
}

func (h *hub) notCached(n hubName) error {
	return op.Fatal(fmt.Errorf("%s is not in the cache at %s, and %s; fetch it with `hf download` where the Hub can be reached",
		n, h.cache.folders[0], h.whyOffline()))
}
