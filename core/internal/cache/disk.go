package cache

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

// The disk tier's layout, below the user's folder:
//
//	cedar-v1/usage             bytes in use, which all processes update under a lock
//	cedar-v1/SHELF/label       what the shelf holds; its time is that of the last use
//	cedar-v1/SHELF/ab/cdef...  one result: entryMagic, the frame's XXH64 and length, the key, the frame
//
// An entry appears by rename and is never synced: what a crash tears fails its checksum.
const (
	rootName    = "cedar-v1"
	labelName   = "label"
	tempPrefix  = "tmp-"
	entryMagic  = "CDRC\x01\x00\x00\x00"
	entryHeader = 64
	diskBlock   = 4096
)

// shelf is the folder of one View.
type shelf struct {
	name, label string
	once        sync.Once
}

type diskTier struct {
	root   string
	limit  int64
	log    *slog.Logger
	opened time.Time

	full     atomic.Bool
	tidied   sync.Once
	warnOnce sync.Once
}

func openDiskTier(dir string, limit int64, log *slog.Logger) (*diskTier, error) {
	d := &diskTier{root: filepath.Join(dir, rootName), limit: limit, log: log, opened: time.Now()}
	if err := os.MkdirAll(d.root, 0o777); err != nil {
		return nil, err
	}
	if limit > 0 {
		return d, nil
	}
	free, err := freeSpace(d.root)
	if err != nil {
		return nil, err
	}
	used, _ := readUsage(d.root)
	d.limit = (free + used) / 2
	return d, nil
}

func (d *diskTier) hasRoom() bool { return d != nil && !d.full.Load() }

func (d *diskTier) path(s *shelf, key Key) string {
	s.once.Do(func() {
		now := time.Now()
		_ = os.Chtimes(filepath.Join(d.root, s.name, labelName), now, now) // A new shelf has no label yet.
	})
	name := hex.EncodeToString(key[:16])
	return filepath.Join(d.root, s.name, name[:2], name[2:])
}

func header(key Key, frame []byte) []byte {
	h := append(make([]byte, 0, entryHeader), entryMagic...)
	h = binary.LittleEndian.AppendUint64(h, xxhash.Sum64(frame))
	h = binary.LittleEndian.AppendUint64(h, uint64(len(frame)))
	return append(h, key[:]...)[:entryHeader]
}

func footprint(size int64) int64 { return (size + diskBlock - 1) / diskBlock * diskBlock }

func (d *diskTier) get(s *shelf, key Key, alloc func(int) []byte) []byte {
	if d == nil {
		return nil
	}
	path := d.path(s, key)
	frame, size, err := readEntry(path, key, d.limit, alloc)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return frame
	}
	d.warnOnce.Do(func() {
		d.log.Warn("a cache file is damaged, so its sample is computed again", "file", path, "error", err)
	})
	if os.Remove(path) == nil {
		// A count that stays too high is put right when the tier seems full.
		_ = updateUsage(d.root, func(used int64) int64 { return used - footprint(size) })
	}
	return nil
}

func readEntry(path string, key Key, limit int64, alloc func(int) []byte) (frame []byte, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	var stored [entryHeader]byte
	size = info.Size()
	if _, err := io.ReadFull(file, stored[:]); err != nil || binary.LittleEndian.Uint64(stored[16:]) != uint64(size-entryHeader) || size > limit {
		return nil, size, errors.New("it has the wrong length")
	}
	frame = alloc(int(size - entryHeader))
	if _, err := io.ReadFull(file, frame); err != nil {
		return nil, size, err
	}
	if !bytes.Equal(stored[:], header(key, frame)) {
		return nil, size, errors.New("it fails its checksum")
	}
	return frame, size, nil
}

func (d *diskTier) put(s *shelf, key Key, frame []byte) {
	path, size := d.path(s, key), footprint(int64(entryHeader+len(frame)))
	temp, err := d.writeTemp(s, path, header(key, frame), frame)
	fits := false
	if err == nil {
		fits, err = d.admit(temp, path, size)
	}
	if err == nil && !fits {
		if d.tidied.Do(func() { err = d.tidy(s.name) }); err == nil {
			fits, err = d.admit(temp, path, size)
		}
	}
	if temp != "" {
		_ = os.Remove(temp) // Usually it is gone. One that stays is removed by a later tidy.
	}
	// A file that is missing means that the cache was cleared meanwhile, which leaves room.
	if fits || errors.Is(err, fs.ErrNotExist) {
		return
	}
	if !d.full.Swap(true) && err != nil {
		d.log.Warn("cannot write to the disk cache, so it keeps no more samples", "dir", d.root, "error", err)
	}
}

func (d *diskTier) writeTemp(s *shelf, path string, header, frame []byte) (name string, err error) {
	file, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.WriteFile(filepath.Join(d.root, s.name, labelName), []byte(s.label), 0o666)
		}
		if err == nil {
			file, err = os.CreateTemp(filepath.Dir(path), tempPrefix)
		}
	}
	if err != nil {
		return "", err
	}
	_, headerErr := file.Write(header)
	_, frameErr := file.Write(frame)
	return file.Name(), errors.Join(headerErr, frameErr, file.Close())
}
