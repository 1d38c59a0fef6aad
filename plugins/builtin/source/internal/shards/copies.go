package shards

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A portable index is found by a probe of its file, and so may be taken for that of a copy which has
// been edited elsewhere. File times say nothing about a copy. So each record is checked as it is read, and
// a file whose content is read from the index is checked whole.

// probeContent identifies a file by its size, start, middle and end, or by all of it if it is small.
func probeContent(ctx context.Context, file storage.File) (string, error) {
	const small, piece = 256 << 10, 32 << 10
	size := file.Info().Size
	length, offsets := size, []int64{0}
	if size > small {
		length, offsets = piece, []int64{0, size / 2, size - piece}
	}
	buf, hash := make([]byte, length), xxhash.New()
	for _, offset := range offsets {
		if err := file.ReadAt(ctx, buf, offset); err != nil {
			return "", err
		}
		_, _ = hash.Write(buf)
	}
	return fmt.Sprintf("%d %x", size, hash.Sum64()), nil
}

// checkSum compares a record with the one that was indexed, if its entry has a sum.
func (s *Set) checkSum(r Record, key string, e index.Entry) error {
	if e.Sum == 0 {
		return nil
	}
	if s.format.Keyed {
		r.Data = []byte(key)
	}
	if index.SumOf(r.Data) == e.Sum {
		return nil
	}
	return op.Fatal(fmt.Errorf("%s differs from the file that its index in `index_dir` was made from; delete %s, and index the data again",
		s.listing.Location(r.File), filepath.Base(s.shards[r.File].portable)))
}

func sumOfFile(ctx context.Context, file storage.File) (uint64, error) {
	hash := xxhash.New()
	_, err := io.Copy(hash, stream.FromFile(ctx, file, true))
	return hash.Sum64(), err
}

// fitsCopy reports whether an index from another place may serve file i. The file's sum is kept as an index of
// its own in the user's cache, so that of all ranks and runs only one reads the file for it.
func (s *Set) fitsCopy(ctx context.Context, i int, x *index.Stored, request index.Request) (bool, error) {
	if x.FileSum == 0 {
		return true, nil
	}
	request.Paths = []string{request.Paths[len(request.Paths)-1] + ".sum"}
	request.Build = func(w *index.Writer) error {
		file, err := s.openData(ctx, i)
		if err != nil {
			return err
		}
		defer file.Close()
		w.FileSum, err = sumOfFile(ctx, file)
		return err
	}
	own, err := index.Get(ctx, request)
	return err == nil && own.FileSum == x.FileSum, err
}
