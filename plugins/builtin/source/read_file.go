package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
)

// readFile is not Deterministic: no cache key covers the content of the files that it reads.
func readFile() op.Operator {
	spec := op.Spec{
		Name: "read_file", Kind: op.Map,
		Doc: "Reads the file whose path or URL is in a field, as a manifest lists them, into another field as bytes. " +
			"The file must lie under `root`, the manifest's folder, the pipeline's folder or one of `allow`.",
		Params: []op.Param{
			{Name: "to", Type: op.String, Default: "data", Doc: "The field that gets the bytes. It may be the one that holds the path."},
			{Name: "root", Type: op.Path, Doc: "The folder or URL at which relative paths start. By default it is the pipeline's folder."},
			{Name: "allow", Type: op.Paths, Doc: "More folders or URLs under which files may lie. A bare `https://` allows every such URL."},
		},
		Reads: []op.Port{{Field: "path", Type: record.Type{Kind: record.String}}},
	}
	// A step is bound many times, and keeps its connections and credentials. Each pipeline has its own log and revisions.
	var stores sync.Map
	return op.Operator{Spec: spec, Bind: func(cfg op.Config) (*op.Step, error) {
		step, err := op.NewStep(spec, cfg)
		if err != nil {
			return nil, err
		}
		objects, _ := stores.LoadOrStore([2]any{cfg.Log, cfg.Revisions}, objectstore.New(cfg.Env))
		r := &fileReader{from: step.Reads[0], to: cfg.Params.String("to"), cfg: cfg, objects: objects.(*objectstore.Store)}
		if r.to == "" || r.to == record.KeyField {
			return nil, op.BadParam("to", "cannot be %q; name another field", r.to)
		}
		for _, given := range append([]string{cfg.Params.String("root"), ""}, cfg.Params.Strings("allow")...) {
			folder, err := storage.Resolve(cfg.Dir, given)
			if err != nil {
				return nil, err
			}
			r.folders = append(r.folders, folder)
		}
		step.Writes, step.Out = []string{r.to}, step.Out.With(r.to, record.Type{Kind: record.Bytes})
		step.Kernel = op.KernelFunc(func(ctx context.Context, c *op.Chunk) error {
			c.Wait(func() {
				for it := range c.Live() {
					if err := r.read(ctx, c, it); err != nil {
						it.Fail(cfg.ID, err)
					}
				}
			})
			return ctx.Err()
		})
		return step, nil
	}}
}

type fileReader struct {
	from, to string
	cfg      op.Config
	objects  *objectstore.Store
	folders  []string // the root, the pipeline's and the allowed ones

	mu    sync.Mutex
	scope *find.Scope
}

func (r *fileReader) read(ctx context.Context, c *op.Chunk, it *op.Item) error {
	v, err := it.Need(r.from)
	switch {
	case err != nil:
		return err
	case v.Kind == record.Null || (v.Kind == record.String && len(v.Data) == 0):
		return fmt.Errorf("field %q holds no path", r.from)
	case v.Kind != record.String:
		return op.Mismatch(r.from, v.Type(), record.Type{Kind: record.String})
	}
	scope, err := r.openScope(ctx)
	if err != nil {
		return find.Fault(err)
	}
	marks := v.Marks
	store, name, err := scope.Find(ctx, string(v.Data))
	if err == nil {
		err = find.ReadField(ctx, c, it, r.to, store, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; check the field %q and `root`", err, r.from)
	} else if err == nil {
		it.Get(r.to).Marks = marks
	}
	return err
}

// openScope waits for the first sample, since binding a step must not touch storage.
func (r *fileReader) openScope(ctx context.Context) (*find.Scope, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scope != nil {
		return r.scope, nil
	}
	others := slices.Clone(r.folders[1:])
	for _, manifest := range r.cfg.SourcePaths {
		folder, err := r.folderOf(ctx, manifest)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(others, folder) {
			others = append(others, folder)
		}
	}
	r.scope = find.NewScope(r.objects, r.folders[0], others, "if you trust the manifest, list that folder or URL in `allow`")
	return r.scope, nil
}

// folderOf finds the folder that a source's path names, or that holds its file or starts its pattern.
func (r *fileReader) folderOf(ctx context.Context, manifest string) (string, error) {
	name, err := storage.Resolve(r.cfg.Dir, objectstore.Redact(manifest))
	if err != nil {
		return "", err
	}
	end := strings.IndexAny(name, "*?[{")
	var info storage.Info
	switch {
	case !storage.IsURL(name):
		info, err = storage.Local().Stat(ctx, name)
	case objectstore.HasFolders(name) && end < 0:
		info, err = r.objects.Stat(ctx, name)
	default:
		err = fs.ErrNotExist
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case info.IsFolder:
		return name, nil
	case err == nil || end < 0:
		end = len(name)
	}
	folder := name[:max(strings.LastIndexByte(name[:end], '/'), 1)]
	if strings.HasSuffix(folder, ":/") {
		return name, nil // It has no folder but the server itself.
	}
	return folder, nil
}
