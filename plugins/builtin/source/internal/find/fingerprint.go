package find

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/cedar-engine/cedar-engine/core/storage"
)

// These numbers are part of every checkpoint: changing one refuses the old ones.
const (
	sizedFiles  = 4096
	probedFiles = 128
	probedBytes = 64 << 10
)

// Fingerprint hashes every name, the sizes of evenly spread files and the first bytes of fewer.
// Opening every file of a large folder would take minutes on a network file system.
func Fingerprint(ctx context.Context, listing *storage.Listing) (string, error) {
	const readers = 32
	n := listing.Len()
	probes := make([]uint64, min(n, sizedFiles))
	stride := (len(probes) + probedFiles - 1) / probedFiles
	group, groupCtx := errgroup.WithContext(ctx)
	for first := range readers {
		group.Go(func() (err error) {
			for j := first * len(probes) / readers; j < (first+1)*len(probes)/readers && err == nil; j++ {
				probes[j], err = probe(groupCtx, listing, j*n/len(probes), j%stride == 0)
				if isUnreadable(err) {
					err = nil // Reading that sample will say so, under its key.
				}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	hash := listing.HashKeys()
	var text [8]byte
	for _, p := range probes {
		hash.Write(binary.LittleEndian.AppendUint64(text[:0], p))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16]), nil
}

func isUnreadable(err error) bool {
	return errors.Is(err, storage.ErrBrokenLink) || errors.Is(err, fs.ErrPermission)
}

func probe(ctx context.Context, listing *storage.Listing, i int, content bool) (uint64, error) {
	if !content {
		info, err := listing.Stat(ctx, i)
		return uint64(info.Size), err
	}
	f, err := listing.Open(ctx, i)
	if err != nil {
		return 0, err
	}
	head := make([]byte, min(f.Info().Size, probedBytes))
	err = errors.Join(f.ReadAt(ctx, head, 0), f.Close())
	return xxhash.Sum64(head) + uint64(f.Info().Size), err
}
