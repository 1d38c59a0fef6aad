package coco

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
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
	store storage.Store
	name  string
}

func (f folder) locate(ctx context.Context, fileName string) (string, error) {
	// Tools on Windows write backslashes.
	fileName = path.Clean(strings.ReplaceAll(fileName, `\`, "/"))
	if !filepath.IsLocal(fileName) || fileName == "." {
		return "", fmt.Errorf("its file_name %q does not lie inside the folder of images", fileName)
	}
	if spellings := find.Spellings(fileName); len(spellings) > 1 {
		for _, name := range spellings {
			if _, err := f.store.Stat(ctx, f.name+"/"+name); !errors.Is(err, fs.ErrNotExist) {
				return f.name + "/" + name, nil
			}
		}
	}
	return f.name + "/" + fileName, nil
}

// findFolder takes the parameter, or else the first of the usual places that holds the first image.
func findFolder(ctx context.Context, set *shards.Set, file int, firstImage, given string, env op.Env) (folder, error) {
	if given != "" {
		name, err := storage.Resolve(env.Dir, given)
		f := folder{storage.Local(), strings.TrimSuffix(name, "/")}
		if storage.IsURL(name) {
			f.store = objectstore.New(env.Log)
		} else if info, statErr := f.store.Stat(ctx, name); err == nil && (statErr != nil || !info.IsFolder) {
			err = op.BadParam("images", "is %s, which is not a folder", name)
		}
		return f, err
	}
	location := set.Listing().Location(file)
	here, base := splitLast(location)
	above, _ := splitLast(here)
	split, _, _ := strings.Cut(base[strings.LastIndexByte(base, '_')+1:], ".") // instances_train2017.json
	for _, name := range []string{here + "/images", here, here + "/" + split, above + "/" + split, above + "/images/" + split, above + "/images", above} {
		f := folder{set.Listing().Store(), name}
		image, err := f.locate(ctx, firstImage)
		if err == nil {
			_, err = f.store.Stat(ctx, image)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, roots.ErrNotGranted) {
			return f, err
		}
	}
	return folder{}, fmt.Errorf("cannot find its image %q nearby; give the folder as `images`", firstImage)
}

func splitLast(location string) (folder, name string) {
	slash := strings.LastIndexByte(location, '/')
	return location[:max(slash, 0)], location[slash+1:]
}
