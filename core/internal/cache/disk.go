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
		_, _ = d.account(-footprint(size)) // A count that is too high is put right when the tier seems full.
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
	size := footprint(int64(entryHeader + len(frame)))
	granted, err := d.account(size)
	if err == nil && !granted {
		d.tidied.Do(func() { err = d.tidy(s.name) })
		if err == nil {
			granted, err = d.account(size)
		}
	}
	if granted {
		var kept bool
		if kept, err = d.write(s, key, frame); !kept {
			_, _ = d.account(-size) // As in get.
		}
	}
	if (!granted || err != nil) && !d.full.Swap(true) && err != nil {
		d.log.Warn("cannot write to the disk cache, so it keeps no more samples", "dir", d.root, "error", err)
	}
}

// write reports false, with no error, if another worker or process has written the entry meanwhile.
func (d *diskTier) write(s *shelf, key Key, frame []byte) (kept bool, err error) {
	path := d.path(s, key)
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
		return false, err
	}
	_, headerErr := file.Write(header(key, frame))
	_, frameErr := file.Write(frame)
	if err = errors.Join(headerErr, frameErr, file.Close()); err == nil {
		if _, absent := os.Lstat(path); absent != nil {
			if err = os.Rename(file.Name(), path); err == nil {
				return true, nil
			}
		}
	}
	_ = os.Remove(file.Name()) // What stays is removed by a later tidy.
	return false, err
}
