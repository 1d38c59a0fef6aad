package shards

import (
	"context"
	"encoding/json"
	"io"

	"github.com/cedar-engine/cedar-engine/core/storage"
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
	pass := &Scan{Ctx: ctx, Name: s.listing.Key(i), File: file, Writer: w}
	pass.Restart = func() (err error) {
		w.Reset()
		w.Hash([]byte(probe))
		packer.reset(w)
		pass.In, err = s.content(ctx, i, file, packer)
		return err
	}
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
	w.Meta, err = json.Marshal(meta)
	return err
}

// content undoes the file's compression and character set, and sets the index's layout to match.
func (s *Set) content(ctx context.Context, i int, file storage.File, p *packer) (*stream.Reader, error) {
	in, err := s.unpacked(stream.FromFile(ctx, file, s.remote), s.listing.Key(i), p)
	if err != nil {
		return nil, err
	}
	var content io.Reader = in
	if s.format.Encoding != "" {
		decoded, err := stream.ToUTF8(in, s.format.Encoding)
		if err != nil {
			return nil, err
		}
		if decoded != nil {
			content, p.w.Layout, p.w.Points = decoded, index.Copied, nil
		}
	}
	if p.w.Layout == index.Copied {
		return stream.NewReader(io.TeeReader(content, p)), nil
	}
	return in, nil
}

func (s *Set) unpacked(in *stream.Reader, name string, p *packer) (*stream.Reader, error) {
	head, err := in.Peek(16)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if s.format.Unpacked != nil && s.format.Unpacked(name, head) {
		return in, nil
	}
	content, compression, err := stream.Unpack(in, int64(s.params.Int("max_expansion")), p.mark)
	switch compression {
	case stream.Gzip:
		p.w.Layout = index.Gzipped
	case stream.Zstd, stream.Bzip2, stream.XZ:
		p.w.Layout = index.Copied
	case stream.None:
	}
	return content, err
}
