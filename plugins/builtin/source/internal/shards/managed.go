package shards

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

const icebergLog = "metadata"

// tableLogs are the folders in which table formats say which of their files are live, each with the
// format's name and a way to get those files.
var tableLogs = map[string]struct{ format, liveFiles string }{
	"_delta_log": {"Delta Lake", "DeltaTable(path).file_uris()"},
	".hoodie":    {"Hudi", "a query's _hoodie_file_name"},
	icebergLog:   {"Iceberg", "table.scan().plan_files()"},
}

var icebergMetadata = regexp.MustCompile(`^v?\d+(-.*)?(\.gz)?\.metadata\.json(\.gz)?$|^version-hint\.text$`)

// managedTables finds the tables whose folders also hold deleted and uncommitted rows. Files that are named
// one by one are the user's own choice, and are not held against it.
type managedTables struct {
	// logs are the folders that the walk met, and unseen those that may lie above its start.
	logs, unseen map[storage.Entry]bool
	// read has the folders from which a folder or a glob gave files.
	read map[string]bool
}

func newManagedTables() *managedTables {
	return &managedTables{logs: map[storage.Entry]bool{}, unseen: map[storage.Entry]bool{}, read: map[string]bool{}}
}

func (m *managedTables) noteFolder(e storage.Entry) {
	if _, ok := tableLogs[e.Name]; ok {
		m.logs[storage.Entry{Folder: e.Folder, Name: e.Name}] = true
	}
	if !e.Named {
		return
	}
	for above := e.Folder; above != "" && !strings.HasSuffix(above, "/"); above = above[:max(strings.LastIndexByte(above, '/'), 0)] {
		for name := range tableLogs {
			m.unseen[storage.Entry{Folder: above, Name: name}] = true
		}
	}
}

func (m *managedTables) noteFile(e storage.Entry) {
	if !e.Named {
		m.read[e.Folder+"/"] = true
	}
}

// refuse returns an error if any file lies in such a table.
func (m *managedTables) refuse(ctx context.Context, store storage.Store) error {
	const atOnce = 32
	folders := slices.Sorted(maps.Keys(m.read))
	var group errgroup.Group
	group.SetLimit(atOnce)
	maps.Copy(m.unseen, m.logs)
	for log := range m.unseen {
		at, _ := slices.BinarySearch(folders, log.Folder+"/")
		if at == len(folders) || !strings.HasPrefix(folders[at], log.Folder+"/") {
			continue
		}
		group.Go(func() error {
			// Access may end at the source's own folder, so an error above it says that there is no table.
			if found, err := isLog(ctx, store, log, m.logs[log]); !found {
				if m.logs[log] {
					return err
				}
				return ctx.Err()
			}
			table := tableLogs[log.Name]
			return fmt.Errorf("%s is a table of %s, whose files also hold deleted and uncommitted rows; export it to plain Parquet, "+
				"or if it marks no rows as deleted within a file, list its live files in `path`, as %s gives them", log.Folder, table.format, table.liveFiles)
		})
	}
	return group.Wait()
}

func isLog(ctx context.Context, store storage.Store, log storage.Entry, exists bool) (bool, error) {
	if !exists {
		if info, err := store.Stat(ctx, log.Location()); err != nil || !info.IsFolder {
			return false, err
		}
	}
	if log.Name != icebergLog {
		return true, nil
	}
	var search metadataSearch
	err := store.Walk(ctx, log.Location(), &search)
	return search.found, err
}

// metadataSearch is the storage.Visitor that tells Iceberg's folder from any other of its name.
type metadataSearch struct{ found bool }

func (*metadataSearch) Enter(string) bool { return false }

func (s *metadataSearch) File(_, name string) { s.found = s.found || icebergMetadata.MatchString(name) }
