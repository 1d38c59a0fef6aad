package shards

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// A streamed source takes its fields, their types and its length from this much of so many files.
const (
	headBytes     = 2 << 20
	surveyedFiles = 4
)

// NotAtStart ends the error for a streamed row that does not fit what was seen there.
const NotAtStart = "a streamed source takes its fields and types from the start of its data; remove `stream` to take them from all rows"

// survey stands in for the indexes of a streamed source. It scans the start of evenly spread files, and
// of further ones if those are empty.
func (s *Set) survey(ctx context.Context) error {
	fingerprint, err := find.Fingerprint(ctx, s.listing)
	if err != nil {
		return err
	}
	files := len(s.shards)
	s.info.Shards, s.info.Fingerprint = files, find.Digest(fingerprint, "streamed")
	records := make([]float64, min(files, surveyedFiles))
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range records {
		group.Go(func() (err error) {
			records[i], err = s.surveyFile(groupCtx, i*files/len(records))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for file := 0; file < files && slices.Max(records) == 0; file++ {
		if records[0], err = s.surveyFile(ctx, file); err != nil {
			return err
		}
	}
	var sum float64
	for _, n := range records {
		sum += n
	}
	s.info.Len = int64(max(sum*float64(files)/float64(len(records)), min(sum, 1)))
	return nil
}

// surveyFile returns an estimate of the file's records.
func (s *Set) surveyFile(ctx context.Context, i int) (records float64, err error) {
	file, err := s.OpenStreamed(ctx, i)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	head := &Scan{Ctx: ctx, Name: s.shards[i].key, File: file, Writer: index.Discard(), Head: true}
	var stored *stream.Reader
	head.Restart = func() (err error) {
		head.Reset()
		// How far a decompressor has read rests on the size of the reads, which must not rest on the place.
		stored = stream.FromRange(ctx, file, 0, file.Info().Size, headBytes/4)
		head.In, err = s.content(stored, i, nil)
		return err
	}
	var meta any
	if err = head.Restart(); err == nil {
		meta, err = s.format.Scan(head)
	}
	if err == nil {
		head.Meta, err = json.Marshal(meta)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", s.listing.Location(i), err)
	}
	s.shards[i].index = &index.Stored{Index: &index.Index{Meta: head.Meta}}
	if head.More() {
		return float64(head.Count), nil
	}
	read := head.In.Offset()
	if head.In != stored {
		read = int64(float64(stored.Offset()) * float64(read) / float64(read+head.In.Buffered()))
	}
	return float64(head.Count) * float64(file.Info().Size) / float64(max(read, 1)), nil
}
