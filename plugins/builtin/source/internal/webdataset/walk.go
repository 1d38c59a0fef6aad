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
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

const tarBlock = 512

func looksLikeTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && bytes.HasPrefix(head[magicAt:], []byte("ustar"))
}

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

// member is a tar member that belongs to a sample.
type member struct {
	*tar.Header
	key, field string
	// The member's headers begin at start, and its content ends at end.
	start, end int64
	first      bool // of its sample
}

// walker groups a shard's members into samples.
type walker struct {
	in   *stream.Reader
	seen map[string]bool // the fields of all samples
	keys map[uint64]bool
	// Of the present sample.
	key    string
	fields []string
	start  int64

	header int64 // the offset of the next one
	// passed names a file with content that belongs to no sample.
	passed string
	// headers, if set, holds those of the last member, as they are stored.
	headers *bytes.Buffer
}

func newWalker(in *stream.Reader) *walker {
	return &walker{in: in, seen: map[string]bool{}, keys: map[uint64]bool{}}
}

// next returns the next member, with the input at its content, or nil at the shard's proper end.
//
// It looks for that end itself. archive/tar would accept a file that is cut between two members, and
// stop at the first of several shards that were joined with cat.
func (t *walker) next() (m *member, err error) {
	var zeros [tarBlock]byte
	for ended := false; m == nil && err == nil; {
		if err := t.in.SkipTo(t.header); err != nil {
			return nil, t.explain(err)
		}
		var block []byte
		block, err = t.in.Peek(tarBlock)
		blank := bytes.HasPrefix(zeros[:], block[:min(len(block), tarBlock)])
		switch {
		case err == io.EOF && ended && blank && len(t.seen) == 0 && t.passed != "":
			return nil, fmt.Errorf("none of its members belongs to a sample: %s, for one, has no extension or lies in a hidden folder; "+
				"make the shard again with names such as 0001.jpg, or pass over it with `exclude`", t.passed)
		case err == io.EOF && ended && blank:
			return nil, nil
		case err != nil:
		case blank:
			clear(t.keys) // The next shard may count from 0 again.
			t.fields, t.header = t.fields[:0], t.header+tarBlock
		default:
			m, err = t.member()
		}
		ended = blank
	}
	return m, t.explain(err)
}

func (t *walker) explain(err error) error {
	switch {
	case err == nil || stream.IsFault(err):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the shard is cut short; copy or download it again")
	case errors.Is(err, tar.ErrHeader):
		return fmt.Errorf("it is not a tar file, or is damaged near byte %d", t.in.Offset())
	default:
		return err
	}
}

// member returns nil for one that belongs to no sample.
func (t *walker) member() (*member, error) {
	var in io.Reader = t.in
	if t.headers != nil {
		t.headers.Reset()
		in = io.TeeReader(in, t.headers)
	}
	h, err := nextMember(tar.NewReader(in))
	if err != nil {
		return nil, err
	}
	if isSparse(h) {
		return nil, fmt.Errorf("member %s is stored as a sparse file; make the shard without --sparse", h.Name)
	}
	m := &member{Header: h, start: t.header, end: t.in.Offset() + storedSize(h)}
	t.header = (m.end + tarBlock - 1) / tarBlock * tarBlock
	var ok bool
	if m.key, m.field, ok = split(h); !ok {
		if storedSize(h) > 0 && h.Typeflag == tar.TypeReg {
			t.passed = h.Name
		}
		return nil, nil
	}
	return m, t.add(m)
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

func (t *walker) add(m *member) error {
	if m.first = m.key != t.key || len(t.fields) == 0; m.first {
		hash := xxhash.Sum64String(m.key)
		if t.keys[hash] {
			return fmt.Errorf("the tar is unsorted: the members of %s are not next to each other; make it with tar --sort=name", m.key)
		}
		t.keys[hash], t.key, t.fields, t.start = true, m.key, t.fields[:0], m.start
	}
	if slices.Contains(t.fields, m.field) {
		return fmt.Errorf("sample %s has two members with the extension %s", m.key, m.field)
	}
	if t.seen[m.field] = true; len(t.seen) > column.MaxFields {
		return fmt.Errorf("it has more than %d extensions; a key ends at the first dot of a member's base name", column.MaxFields)
	}
	if t.fields = append(t.fields, m.field); m.end-t.start > find.MaxSample {
		return find.TooLarge("sample "+m.key, m.end-t.start)
	}
	return nil
}
