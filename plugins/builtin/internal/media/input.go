package media

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
)

// Input is one media file: File, or else Data.
type Input struct {
	Data []byte
	File storage.File
	// Name is the absolute path or the URL of File.
	Name string
	// Memory, if set, is charged with helpers and tables for as long as they were last used for this Input.
	Memory op.Budget
	// Wait, if set, runs each read of a remote File, as op.Chunk.Wait does.
	Wait func(func())

	// fetched are the ranges of a remote File that were read ahead.
	fetched []span
}

func (in Input) size() int64 {
	if in.File != nil {
		return in.File.Info().Size
	}
	return int64(len(in.Data))
}

func (in Input) isRemote() bool { return in.File != nil && storage.IsURL(in.Name) }

func (in Input) wait(f func()) {
	if in.Wait != nil && in.isRemote() {
		in.Wait(f)
	} else {
		f()
	}
}

// readAt fills p from a range that lies within the file.
func (in Input) readAt(ctx context.Context, p []byte, offset int64) (err error) {
	if in.File == nil {
		copy(p, in.Data[offset:][:len(p)])
		return nil
	}
	for _, s := range in.fetched {
		if offset >= s.start && offset < s.end {
			n := copy(p, s.data[offset-s.start:])
			p, offset = p[n:], offset+int64(n)
		}
	}
	if len(p) > 0 {
		in.wait(func() { err = in.File.ReadAt(ctx, p, offset) })
	}
	return err
}

// span is a range of a file.
type span struct {
	start, end int64
	data       []byte
}

const (
	// longestGap is what is read rather than skipped between two ranges. That costs less than another request.
	longestGap = 128 << 10
	// mostFetched bounds what is read ahead for one call.
	mostFetched = 16 << 20
)

// withFetched reads ranges of a remote file side by side, and then runs work on an Input that holds them. So no helper
// stands idle for a round trip, and the many samples that wait for a store do not need one each.
func (in Input) withFetched(ctx context.Context, ranges []span, work func(Input) error) (err error) {
	const readsAtOnce = 8
	if len(ranges) == 0 {
		return work(in)
	}
	var total int64
	for _, r := range ranges {
		last := len(in.fetched) - 1
		joins := last >= 0 && r.start >= in.fetched[last].start && r.start <= in.fetched[last].end+longestGap
		if joins {
			r.start = in.fetched[last].end
			r.end = max(r.end, r.start)
		}
		if total+r.end-r.start > mostFetched || r.end > in.size() {
			break
		}
		total += r.end - r.start
		if joins {
			in.fetched[last].end = r.end
		} else if r.end > r.start {
			in.fetched = append(in.fetched, r)
		}
	}
	var held charge
	held.set(in.Memory, total)
	defer held.set(nil, 0)
	in.wait(func() {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(readsAtOnce)
		for i := range in.fetched {
			s := &in.fetched[i]
			s.data = make([]byte, s.end-s.start)
			group.Go(func() error { return in.File.ReadAt(ctx, s.data, s.start) })
		}
		err = group.Wait()
	})
	if err != nil {
		return err
	}
	return work(in)
}
