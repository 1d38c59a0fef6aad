package media

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/indexdir"
)

// revision changes with the layout of a stored table, and with the rules that build one.
const revision = 3

// storedTable is the content of a table's file, which ends with the XXH64 of that.
type storedTable struct {
	Info  storage.Info
	Table Table
	Track track
	// These stand for the Track's long arrays, which gob is slow to read.
	Packets, Frames, Ticks []byte
}

// rawOf views values that hold no pointers.
func rawOf[T any](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(one)))
}

func fromRaw[T any](raw []byte) []T {
	var one T
	values := make([]T, len(raw)/int(unsafe.Sizeof(one)))
	copy(rawOf(values), raw)
	return values
}

// loadOrBuild keeps the tables of files. Those of bytes in memory are kept only if it took decoding to build them.
func loadOrBuild(ctx context.Context, in Input, id identity, build buildFunc) (*Table, error) {
	// Sets of speech have millions of short files, whose tables are as quick to build as to load.
	const shortSound = 1 << 20
	if id.kind != "" && in.size() < shortSound {
		return build(ctx, in)
	}
	file := id.path()
	if t := load(file, id); t != nil {
		return t, nil
	}
	t, err := build(ctx, in)
	if err == nil && (in.File != nil || t.Counted) {
		save(file, id, t)
	}
	return t, err
}

// path does not change with a local file's content, so that its new table replaces the old.
func (id identity) path() string {
	const keptLetters = 48
	key := fmt.Sprintln(revision, Version(), id.name) + id.kind
	if id.name == "" || storage.IsURL(id.name) {
		key += fmt.Sprint(id.info)
	}
	sum := sha256.Sum256([]byte(key))
	return indexdir.Path(fmt.Sprintf("%.*s.%x.frames", keptLetters, path.Base("/video/"+id.name), sum[:12]))
}

// load returns nil unless the file holds this table, intact.
func load(file string, id identity) *Table {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	end := len(data) - 8
	if err != nil || end < 0 || xxhash.Sum64(data[:end]) != binary.LittleEndian.Uint64(data[end:]) {
		return nil
	}
	var stored storedTable
	if gob.NewDecoder(bytes.NewReader(data[:end])).Decode(&stored) != nil || stored.Info != id.info {
		return nil
	}
	indexdir.MarkUsed(f)
	t := stored.Table
	t.track = stored.Track
	t.Packets, t.Frames, t.Ticks = fromRaw[packet](stored.Packets), fromRaw[int32](stored.Frames), fromRaw[int64](stored.Ticks)
	return &t
}

// save is silent, since a failure costs only the time to build the table again. For that reason it does not sync.
func save(file string, id identity, t *Table) {
	stored := storedTable{id.info, *t, t.track, rawOf(t.Packets), rawOf(t.Frames), rawOf(t.Ticks)}
	stored.Track.Packets, stored.Track.Frames, stored.Track.Ticks = nil, nil, nil
	var content bytes.Buffer
	if gob.NewEncoder(&content).Encode(stored) != nil {
		return
	}
	part, err := indexdir.Begin(file)
	if err != nil {
		return
	}
	defer part.End()
	_, err = part.Write(binary.LittleEndian.AppendUint64(content.Bytes(), xxhash.Sum64(content.Bytes())))
	if err == nil && part.Commit() == nil {
		indexdir.Added(file, id.name)
	}
}
