package objectstore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// tree is all files below a folder of a commit, sorted by their paths in the repository.
type tree []treeFile

type treeFile struct {
	path string
	hubFile
}

func (t tree) search(path string) (int, bool) {
	return slices.BinarySearchFunc(t, path, func(f treeFile, path string) int { return cmp.Compare(f.path, path) })
}

func (t tree) find(path string) (hubFile, bool) {
	if i, ok := t.search(path); ok {
		return t[i].hubFile, true
	}
	return hubFile{}, false
}

func (t tree) below(folder string) tree {
	if folder == "" {
		return t
	}
	start, _ := t.search(folder + "/")
	end, _ := t.search(folder + "0") // the character after the slash
	return t[start:end]
}

func (t tree) hasFolder(folder string) bool { return len(t.below(folder)) > 0 }

// storedTree has the format in which huggingface_hub caches the listing of a commit.
type storedTree struct {
	Version int                   `json:"format_version"`
	Files   map[string]storedFile `json:"files"`
}

type storedFile struct {
	Size   int64  `json:"size"`
	Blob   string `json:"blob_id"`
	SHA256 string `json:"lfs_sha256,omitempty"`
}

func (s storedTree) sorted(n hubName) tree {
	files := make(tree, 0, len(s.Files))
	for path, f := range s.Files {
		files = append(files, treeFile{path, hubFile{f.Size, digestOr(cmp.Or(f.SHA256, f.Blob), n.withPath(path))}})
	}
	slices.SortFunc(files, func(a, b treeFile) int { return cmp.Compare(a.path, b.path) })
	return files
}

func readTree(file string, n hubName) (tree, bool) {
	var stored storedTree
	data, err := os.ReadFile(file)
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Version != 1 {
		return nil, false
	}
	for path, f := range stored.Files {
		if !isInside(path) || f.Size < 0 {
			return nil, false
		}
	}
	return stored.sorted(n), true
}

// Walk implements storage.Store.
func (h *hub) Walk(ctx context.Context, folder string, v storage.Visitor) error {
	n, err := h.pin(ctx, folder)
	if err != nil {
		return err
	}
	files, err := h.tree(ctx, n)
	if err != nil {
		return err
	}
	wanted := map[string]bool{".": true}
	var isWanted func(folder string) bool
	isWanted = func(folder string) bool {
		if _, asked := wanted[folder]; !asked {
			wanted[folder] = isWanted(path.Dir(folder)) && v.Enter(folder)
		}
		return wanted[folder]
	}
	for _, f := range files.below(n.path) {
		relative := strings.TrimPrefix(f.path[len(n.path):], "/")
		if above, name := path.Split(relative); isWanted(path.Dir(relative)) {
			v.File(strings.TrimSuffix(above, "/"), name)
		}
	}
	return nil
}

// knownTree returns a listing that covers a path, if this process or huggingface_hub has made one.
func (h *hub) knownTree(n hubName) (tree, bool) {
	for folder := n.path; folder != ""; {
		if files, ok := h.trees.Load(n.withPath(folder)); ok && folder != n.path {
			return files.(tree), true
		}
		folder = folder[:max(strings.LastIndexByte(folder, '/'), 0)]
	}
	root := n.withPath("")
	files, looked := h.trees.Load(root)
	if !looked {
		cached, _ := readTree(h.cache.treeFile(root), root)
		files, _ = h.trees.LoadOrStore(root, cached)
	}
	return files.(tree), files.(tree) != nil
}

// tree lists all below a folder at once, since the Hub allows only a few requests a second. The listing is kept
// on disk, where the other ranks and later runs find it.
func (h *hub) tree(ctx context.Context, n hubName) (tree, error) {
	h.listing.Lock()
	defer h.listing.Unlock()
	if files, ok := h.knownTree(n); ok {
		return files, nil
	}
	if files, ok := h.trees.Load(n); ok && n.path != "" {
		return files.(tree), nil
	}
	saved := filepath.Join(storage.CacheDir(), "hub-listings", hashOf(hubEndpoint(), n.String())+".json")
	files, ok := readTree(saved, n)
	if !ok && h.isOffline(n) {
		return nil, h.notListed(n)
	} else if !ok {
		var err error
		if files, err = h.listOnce(ctx, n, saved); err != nil {
			return nil, err
		}
	}
	h.trees.Store(n, files)
	return files, nil
}

func (h *hub) listOnce(ctx context.Context, n hubName, saved string) (tree, error) {
	if lock, err := filelock.Lock(saved+".lock", 0o600); err == nil {
		defer lock.Close()
		defer os.Remove(lock.Name())
	}
	if files, ok := readTree(saved, n); ok {
		return files, nil
	}
	stored, err := h.list(ctx, n)
	if errors.Is(err, fs.ErrNotExist) && n.path != "" {
		return tree{}, nil
	} else if err != nil {
		return nil, err
	}
	if data, err := json.Marshal(stored); err == nil {
		_ = atomicfile.WritePrivate(saved, data) // That costs only requests.
	}
	return stored.sorted(n), nil
}

// notListed refuses to take the cached files of a folder for all of them.
func (h *hub) notListed(n hubName) error {
	folder := h.cache.snapshot(n)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return h.notCached(n)
	}
	return op.Fatal(fmt.Errorf("%s: %s, and the cache has no listing to show that it holds all the files. "+
		"Run once where the Hub can be reached, or read just the cached files as %s", n, h.whyOffline(), folder))
}

type listedFile struct {
	Type, Path, OID string
	Size            int64
	LFS             struct{ OID string }
}

func (h *hub) list(ctx context.Context, n hubName) (storedTree, error) {
	stored := storedTree{Version: 1, Files: map[string]storedFile{}}
	request, asked := n.request(List), map[string]bool{}
	for !asked[request.Cursor] {
		asked[request.Cursor] = true
		var entries []listedFile
		var next string
		err := h.retrier.do(ctx, n.String(), func(ctx context.Context, _ func()) error {
			response, err := h.ask(ctx, request)
			if errors.Is(err, fs.ErrNotExist) && request.Cursor != "" {
				return refusal(errors.New("a page of its listing is missing"))
			} else if err != nil {
				return err
			}
			next = response.Header.Get(headerCursor)
			return decodeReply(response, &entries)
		})
		if err != nil {
			return stored, err
		}
		for _, e := range entries {
			if !isInside(e.Path) || e.Size < 0 {
				return stored, op.Fatal(fmt.Errorf("%s: the server lists %.200q, which is no file of a repository", n, e.Path))
			} else if e.Type == "file" {
				stored.Files[e.Path] = storedFile{e.Size, e.OID, e.LFS.OID}
			}
		}
		if request.Cursor = next; next == "" {
			return stored, nil
		}
	}
	return stored, op.Fatal(fmt.Errorf("%s: the pages of its listing go in a circle; check HF_ENDPOINT and any proxy", n))
}
