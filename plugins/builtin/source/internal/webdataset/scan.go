package webdataset

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/column"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const tarBlock = 512

// split returns the key and the field of a member, or false if it belongs to no sample.
func split(h *tar.Header) (key, field string, ok bool) {
	if !slices.Contains([]byte{tar.TypeReg, tar.TypeCont, tar.TypeLink, tar.TypeSymlink}, h.Typeflag) {
		return "", "", false
	}
	for part := range strings.SplitSeq(h.Name, "/") {
		if part != "." && part != ".." && storage.IsClutter(part) {
			return "", "", false
		}
	}
	folder, base := path.Split(h.Name)
	stem, extension, _ := strings.Cut(base, ".")
	return h.Name[:len(folder)+len(stem)], find.FieldName(strings.ToLower(extension)), extension != ""
}

// nextMember passes over a complaint about names, since nothing is ever extracted.
func nextMember(r *tar.Reader) (*tar.Header, error) {
	h, err := r.Next()
	if errors.Is(err, tar.ErrInsecurePath) {
		err = nil
	}
	return h, err
}

// scanner groups a shard's members into samples.
type scanner struct {
	*shards.Scan
	seen   map[string]bool // the fields of all samples
	keys   map[uint64]bool
	key    string
	fields []string
	sample index.Entry
}

func scan(s *shards.Scan) (any, error) {
	t := &scanner{Scan: s, seen: map[string]bool{}, keys: map[uint64]bool{}}
	switch err := t.walk(); {
	case err == nil || stream.IsFault(err):
		return t.seen, err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("the shard is cut short; copy or download it again")
	case errors.Is(err, tar.ErrHeader):
		return nil, fmt.Errorf("it is not a tar file, or is damaged near byte %d", s.In.Offset())
	default:
		return nil, err
	}
}

// walk looks for the archive's end itself. archive/tar would accept a file that is cut between two
// members, and stop at the first of several shards that were joined with cat.
func (t *scanner) walk() error {
	var zeros [tarBlock]byte
	for ended := false; ; {
		block, err := t.In.Peek(tarBlock)
		blank := bytes.HasPrefix(zeros[:], block[:min(len(block), tarBlock)])
		if err == io.EOF && ended && blank {
			return nil
		} else if err != nil {
			return err
		}
		if ended = blank; ended {
			t.flush()
			clear(t.keys) // The next shard may count from 0 again.
			err = t.In.Skip(tarBlock)
		} else {
			err = t.member()
		}
		if err != nil {
			return err
		}
	}
}

func (t *scanner) member() error {
	start := t.In.Offset()
	h, err := nextMember(tar.NewReader(t.In))
	if err != nil {
		return err
	}
	if isSparse(h) {
		return fmt.Errorf("member %s is stored as a sparse file; make the shard without --sparse", h.Name)
	}
	end := t.In.Offset() + storedSize(h)
	if key, field, ok := split(h); ok {
		if err := t.add(key, field, start, end); err != nil {
			return err
		}
	}
	return t.In.Skip((end+tarBlock-1)/tarBlock*tarBlock - t.In.Offset())
}

func isSparse(h *tar.Header) bool {
	return h.Typeflag == tar.TypeGNUSparse || h.PAXRecords["GNU.sparse.major"] != "" || h.PAXRecords["GNU.sparse.size"] != ""
}

// storedSize is 0 for the kinds of member whose header's size means nothing.
func storedSize(h *tar.Header) int64 {
	if h.Typeflag >= tar.TypeLink && h.Typeflag <= tar.TypeFifo {
		return 0
	}
	return min(h.Size, 1<<60)
}

func (t *scanner) add(key, field string, start, end int64) error {
	if key != t.key || len(t.fields) == 0 {
		t.flush()
		hash := xxhash.Sum64String(key)
		if t.keys[hash] {
			return fmt.Errorf("the tar is unsorted: the members of %s are not next to each other; make it with tar --sort=name", key)
		}
		t.keys[hash], t.key, t.sample.Start = true, key, start
		t.Hash([]byte(key))
	}
	if slices.Contains(t.fields, field) {
		return fmt.Errorf("sample %s has two members with the extension %s", key, field)
	}
	if t.seen[field] = true; len(t.seen) > column.MaxFields {
		return fmt.Errorf("it has more than %d extensions; a key ends at the first dot of a member's base name", column.MaxFields)
	}
	t.fields, t.sample.Length = append(t.fields, field), end-t.sample.Start
	if t.sample.Length > find.MaxSample {
		return find.TooLarge("sample "+key, t.sample.Length)
	}
	return nil
}

func (t *scanner) flush() {
	if len(t.fields) > 0 {
		t.Add(t.sample)
		t.fields = t.fields[:0]
	}
}
