// Package caches lists and clears what the engine keeps on disk.
package caches

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/engine"
)

// userParts are what the engine can make again in the user's cache folder. Nothing else there is
// touched: an offline run needs its pulled plugins, and the folder may hold others' files too.
var userParts = []Part{
	{Name: "indexes", Holds: "indexes of data files"},
	{Name: "profiles-v1", Holds: "measured costs of steps"},
	{Name: "uploads", Holds: "plugins and assets that a worker was sent"},
	{Name: "wasm", Holds: "compiled Wasm modules"},
}

// Cache is the user's folder, or else the disk tier of pipelines.
type Cache struct {
	dir  string
	user bool
}

// Contents is what a Cache holds.
type Contents struct {
	Dir   string `json:"dir"`
	Bytes int64  `json:"bytes"`
	Parts []Part `json:"entries"`
}

// Part is one kind of file in the user's folder, or the samples of one pipeline.
type Part struct {
	Name  string `json:"name"`
	Holds string `json:"holds"`
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
}

// User is the folder that all of a user's pipelines share.
func User() Cache { return Cache{storage.CacheDir(), true} }

// At is the disk tier in a folder, or that of the pipeline in a file.
func At(path string) (Cache, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Cache{}, &engine.DocumentError{Err: fmt.Errorf("name a cache folder or a pipeline: %w", err)}
	}
	if info.IsDir() {
		return Cache{dir: path}, nil
	}
	doc, err := engine.Load(path)
	if err != nil {
		return Cache{}, err
	}
	if doc.Tuning.CacheDir == "" {
		return Cache{}, &engine.DocumentError{Err: fmt.Errorf("%s has no disk cache, since it does not set tuning.cache.dir", path)}
	}
	return Cache{dir: doc.Tuning.CacheDir}, nil
}

// List counts what the cache holds.
func (c Cache) List() (Contents, error) {
	contents := Contents{Dir: c.dir, Parts: []Part{}}
	entries, err := core.CacheList(c.dir)
	for _, e := range entries {
		holds := fmt.Sprintf("%s, used %s", strings.Join(strings.Fields(e.Label), " "), humanize.Time(e.LastUsed))
		contents.add(Part{e.Fingerprint, holds, e.Samples, e.Bytes})
	}
	for _, part := range c.ownParts() {
		// What cannot be read, or has just been removed, is not counted.
		_ = filepath.WalkDir(filepath.Join(c.dir, part.Name), func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Lstat(path); err == nil && !info.IsDir() {
				part.Files, part.Bytes = part.Files+1, part.Bytes+info.Size()
			}
			return nil
		})
		contents.add(part)
	}
	return contents, err
}

// Clear removes all that List counts.
func (c Cache) Clear() error {
	err := core.CacheClear(c.dir)
	for _, part := range c.ownParts() {
		err = errors.Join(err, os.RemoveAll(filepath.Join(c.dir, part.Name)))
	}
	return err
}

func (c Cache) ownParts() []Part {
	if c.user {
		return userParts
	}
	return nil
}

func (c *Contents) add(p Part) {
	if p.Files > 0 {
		c.Parts, c.Bytes = append(c.Parts, p), c.Bytes+p.Bytes
	}
}

// Total is a phrase such as "3 MiB in DIR".
func (c Contents) Total() string { return humanize.IBytes(uint64(c.Bytes)) + " in " + c.Dir }

func (c Contents) String() string {
	var out strings.Builder
	out.WriteString(c.Total() + "\n")
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, p := range c.Parts {
		fmt.Fprintf(table, "  %.12s\t%s\t%s files\t%s\n", p.Name, humanize.IBytes(uint64(p.Bytes)), humanize.Comma(p.Files), p.Holds)
	}
	table.Flush()
	return out.String()
}
