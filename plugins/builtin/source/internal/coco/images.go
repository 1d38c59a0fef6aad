package coco

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/objectstore"
	"github.com/cedar-engine/cedar-engine/internal/roots"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// folder is where one annotation file's images are.
type folder struct {
	scope *find.Scope
	// inner lists folders in it that are tried too: LVIS draws on both train2017 and val2017.
	inner []string
}

func (f folder) locate(ctx context.Context, fileName string) (storage.Store, string, error) {
	// Tools on Windows write backslashes.
	fileName = strings.ReplaceAll(fileName, `\`, "/")
	store, location, err := f.scope.Find(ctx, fileName)
	for i := 0; i < len(f.inner) && errors.Is(err, fs.ErrNotExist); i++ {
		store, location, err = f.scope.Find(ctx, f.inner[i]+"/"+fileName)
	}
	return store, location, err
}

// findFolder takes the parameter, or else the first of the usual places that holds the first image.
func findFolder(ctx context.Context, set *shards.Set, file int, s summary, p op.Params, env op.Env) (folder, error) {
	here, base := splitLast(set.Listing().Location(file))
	others := []string{here}
	for _, given := range append([]string{""}, p.Strings("allow")...) {
		name, err := storage.Resolve(env.Dir, given)
		if err != nil {
			return folder{}, err
		}
		others = append(others, name)
	}
	objects := objectstore.New(env)
	at := func(root string) folder {
		return folder{find.NewScope(objects, root, others, "if you trust the annotations, list that folder or URL in `allow`"), s.URLFolders}
	}
	if given := p.String("images"); given != "" {
		name, err := storage.Resolve(env.Dir, given)
		if err == nil && !storage.IsURL(name) {
			if info, statErr := storage.Local().Stat(ctx, name); statErr != nil || !info.IsFolder {
				err = op.BadParam("images", "is %s, which is not a folder", name)
			}
		}
		return at(name), err
	}
	failure := fmt.Errorf("cannot find its image %q nearby; give the folder as `images`", objectstore.Redact(s.FirstImage))
	for _, name := range usualFolders(here, base) {
		f := at(name)
		switch _, _, err := f.locate(ctx, s.FirstImage); {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, roots.ErrNotGranted):
		case err == nil || op.IsTransient(err) || op.IsFatal(err):
			return f, err
		default:
			failure = err
		}
	}
	return folder{}, failure
}

// usualFolders lists where the images may be, given the folder and the name of their annotations.
func usualFolders(here, base string) []string {
	split, _, _ := strings.Cut(base[strings.LastIndexByte(base, '_')+1:], ".") // instances_train2017.json
	split = cmp.Or(split, "images")
	folders := []string{here + "/images", here, here + "/" + split}
	if objectstore.IsTop(here) {
		return folders
	}
	above, name := splitLast(here)
	folders = append(folders, above+"/"+split, above+"/images/"+split, above+"/images")
	// Above any other folder may lie a home folder, which a file_name must not reach into.
	if name = strings.ToLower(name); strings.Contains(name, "ann") || strings.Contains(name, "label") {
		folders = append(folders, above)
	}
	return folders
}

func splitLast(location string) (folder, name string) {
	folder, name = path.Split(location)
	if folder == "/" {
		return folder, name
	}
	return strings.TrimSuffix(folder, "/"), name
}
