package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/engine"
)

const (
	rankAttribute = "user.cedar-engine.rank"
	rankLink      = ".rank"
)

// prepareOut keeps two ranks out of one folder, where their files would have the same names.
func (r *runner) prepareOut() error {
	if r.Out == "" {
		return nil
	}
	if err := os.MkdirAll(r.Out, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder for --out: %w", err)
	}
	if rank := strconv.Itoa(r.Rank); r.WorldSize > 1 {
		if owner := claim(r.Out, rank); owner != rank {
			return &engine.DocumentError{Err: fmt.Errorf("rank %s writes its batches to %s, and those of rank %s would overwrite them: "+
				"give each rank its own folder, such as --out %s, or remove this one", owner, r.Out, rank, filepath.Join(r.Out, "rank"+rank))}
		}
	}
	return nil
}

// claim returns the first rank that asked for a folder. An attribute keeps the folder free of all but
// batches, and a link serves file systems that have none. Either is made whole in one step, so ranks that
// start together agree. Where neither can be made, every rank is the first.
func claim(dir, rank string) string {
	if err := unix.Setxattr(dir, rankAttribute, []byte(rank), unix.XATTR_CREATE); err == nil {
		return rank
	}
	owner := make([]byte, 32)
	if n, err := unix.Getxattr(dir, rankAttribute, owner); err == nil {
		return string(owner[:n])
	}
	link := filepath.Join(dir, rankLink)
	if errors.Is(os.Symlink(rank, link), fs.ErrExist) {
		if owner, err := os.Readlink(link); err == nil {
			return owner
		}
	}
	return rank
}
