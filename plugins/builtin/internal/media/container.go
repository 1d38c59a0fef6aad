package media

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// FFmpeg's names for the containers that are read. Choosing among them here, by the first bytes, spares FFmpeg's
// probing, and keeps a file from every demuxer that follows references, such as those of playlists.
const (
	mp4      = "mov"
	matroska = "matroska"
	avi      = "avi"
)

// headers reads small pieces of a file, through one block.
type headers struct {
	in    Input
	block []byte
	start int64
	// movie is the box that holds the tables of an MP4 file.
	movie span
}

// at returns the n bytes at offset, or nil if the file ends before.
func (h *headers) at(ctx context.Context, offset, n int64) ([]byte, error) {
	const blockSize = 4096
	if offset > h.in.size()-n {
		return nil, nil
	}
	if offset < h.start || offset+n > h.start+int64(len(h.block)) {
		h.block, h.start = make([]byte, min(blockSize, h.in.size()-offset)), offset
		if err := h.in.readAt(ctx, h.block, offset); err != nil {
			return nil, err
		}
	}
	return h.block[offset-h.start:][:n], nil
}

// videoContainer tells a container from a file's first 12 bytes, or gives "".
func videoContainer(start []byte) string {
	switch {
	case slices.Contains([]string{"ftyp", "moov", "mdat", "free", "skip", "wide", "pnot"}, string(start[4:8])):
		return mp4
	case bytes.HasPrefix(start, []byte("\x1a\x45\xdf\xa3")):
		return matroska
	case string(start[:4]) == "RIFF" && string(start[8:12]) == "AVI ":
		return avi
	}
	return ""
}

// identify names a file's container. It refuses a file that is shorter than its outermost parts say, since
// demuxers take that for its end.
func (h *headers) identify(ctx context.Context) (container string, err error) {
	in := h.in
	if in.size() == 0 {
		return "", errors.New("the file is empty")
	}
	start, err := h.at(ctx, 0, 12)
	var end int64
	switch {
	case err != nil:
		return "", err
	case start == nil:
		return "", fmt.Errorf("the file has only %d bytes, which is too few for a video", in.size())
	}
	switch container = videoContainer(start); container {
	case mp4:
		end, err = h.endOfBoxes(ctx)
	case matroska:
		end, err = h.endOfSegment(ctx)
	case avi:
		end, err = h.endOfChunks(ctx)
	default:
		return "", fmt.Errorf("the file is not MP4, MOV, Matroska, WebM or AVI (it starts with %q); "+
			"if it is a video, convert it with `ffmpeg -i FILE -c copy NEW.mp4`", start)
	}
	if err == nil && end > in.size() {
		err = fmt.Errorf("the file is cut short: it has %d bytes of at least %d", in.size(), end)
	}
	return container, err
}

// endOfBoxes ignores what follows the last box, where some cameras put data of their own.
func (h *headers) endOfBoxes(ctx context.Context) (end int64, err error) {
	for {
		box, err := h.at(ctx, end, 8)
		if box == nil {
			return end, err
		}
		size, name := int64(binary.BigEndian.Uint32(box)), string(box[4:])
		if size == 1 {
			if box, err = h.at(ctx, end+8, 8); box == nil {
				return end + 16, err
			}
			size = int64(min(binary.BigEndian.Uint64(box), 1<<60))
		}
		if size < 8 || end+size > h.in.size() && name != "moov" && name != "moof" && name != "mdat" {
			return end, nil
		}
		if name == "moov" {
			h.movie = span{start: end, end: end + size}
		}
		end += size
	}
}

// endOfSegment is 0 for a live recording, which states no size.
func (h *headers) endOfSegment(ctx context.Context) (end int64, err error) {
	const idSize = 4
	// The EBML header comes first, and then the segment.
	for range 2 {
		field, err := h.at(ctx, end+idSize, 8)
		if field == nil {
			return end + idSize + 8, err
		}
		width := min(bits.LeadingZeros8(field[0])+1, 8)
		unknown := uint64(1)<<(7*width) - 1
		size := binary.BigEndian.Uint64(field) >> (64 - 8*width) & unknown
		if size == unknown {
			return 0, nil
		}
		end += idSize + int64(width) + int64(size)
	}
	return end, nil
}

func (h *headers) endOfChunks(ctx context.Context) (end int64, err error) {
	for {
		chunk, err := h.at(ctx, end+end%2, 8)
		if chunk == nil || string(chunk[:4]) != "RIFF" {
			return end, err
		}
		size := binary.LittleEndian.Uint32(chunk[4:])
		if size == 0 || size == 1<<32-1 { // It was written to a pipe.
			return end, nil
		}
		end += end%2 + 8 + int64(size)
	}
}
