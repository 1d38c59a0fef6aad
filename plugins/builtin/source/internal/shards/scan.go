package shards

import (
	"context"
	"encoding/json"
	"io"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// scan builds the index of file i.
func (s *Set) scan(ctx context.Context, i int, w *index.Writer) error {
	file, err := s.openData(ctx, i)
	if err != nil {
		return err
	}
	defer file.Close()
	probe, err := probeContent(ctx, file)
	if err != nil {
		return err
	}
	packer := new(packer)
	pass := &Scan{Ctx: ctx, Name: s.listing.Key(i), File: file, Remote: s.remote, Writer: w, portable: s.params.String("index_dir") != ""}
	pass.Restart = func() (err error) {
		w.Reset()
		w.Hash([]byte(probe))
		packer.reset(w)
		pass.In, err = s.content(stream.FromFile(ctx, file, s.remote), i, packer)
		return err
	}
	pass.Reopen = func() (*stream.Reader, error) { return s.content(stream.FromFile(ctx, file, s.remote), i, nil) }
	if err := pass.Restart(); err != nil {
		return err
	}
	meta, err := s.format.Scan(pass)
	if err == nil {
		err = pass.In.Drain() // A compressed file's checksum comes last.
	}
	if _, changed := s.stillSame(i, file); changed != nil {
		return changed
	} else if err != nil {
		return err
	}
	packer.finish()
	if pass.portable && (w.Layout == index.Derived || w.Layout == index.Copied || pass.HoldsContent) {
		if w.FileSum, err = sumOfFile(ctx, file); err != nil {
			return err
		}
	}
	w.Meta, err = json.Marshal(meta)
	return err
}

// content undoes a file's compression and character set. Unless p is nil, it sets the index's layout to match.
func (s *Set) content(stored *stream.Reader, i int, p *packer) (*stream.Reader, error) {
	var mark func(stream.Mark)
	if p != nil {
		mark = p.mark
	}
	in, compression, err := s.unpacked(stored, s.listing.Key(i), mark)
	var recoded io.Reader
	if p != nil {
		p.setLayout(compression)
	}
	if err == nil && s.format.Encoding != "" {
		recoded, err = stream.ToUTF8(in, s.format.Encoding)
	}
	if err != nil {
		return nil, err
	}
	if recoded != nil {
		in = stream.NewReader(recoded)
	}
	if p != nil && (recoded != nil || p.w.Layout == index.Copied) {
		p.w.Layout, p.w.Points = index.Copied, nil
		in = stream.NewReader(io.TeeReader(in, p))
	}
	return in, nil
}

func (s *Set) unpacked(in *stream.Reader, name string, mark func(stream.Mark)) (*stream.Reader, stream.Compression, error) {
	if s.format.Columnar {
		return in, stream.None, nil
	}
	head, err := in.Peek(16)
	if err != nil && err != io.EOF {
		return nil, stream.None, err
	}
	if s.format.Unpacked != nil && s.format.Unpacked(name, head) {
		return in, stream.None, nil
	}
	return stream.Unpack(in, int64(s.params.Int("max_expansion")), mark)
}
