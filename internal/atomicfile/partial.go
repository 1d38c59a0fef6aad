package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// create makes a partial file, and holds its lock until release, which tells other writers that it is in use.
func create(path string, mode os.FileMode) (file *os.File, release func(), err error) {
	held, err := filelock.Lock(path, mode)
	if err != nil {
		// Where there are no locks, nobody takes the file for abandoned either.
		_ = os.Remove(path)
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return file, func() {}, err
	}
	// The file must be closed, to learn of a failed write, before it is renamed. Its lock must last until then.
	fd, err := unix.FcntlInt(held.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, held.Close())
	}
	return os.NewFile(uintptr(fd), path), func() { held.Close() }, nil
}

var (
	partialName = regexp.MustCompile(`^\.[A-Z2-7]{26}\.tmp$`)
	// The first release put this after the name of the file itself.
	firstPartialSuffix = regexp.MustCompile(`^\.[A-Z2-7]{8}\.tmp$`)
)

// removeAbandoned removes the partial files of writers that were killed.
func removeAbandoned(scratch, target string) {
	entries, _ := os.ReadDir(scratch) // They can wait for a later write.
	for _, entry := range entries {
		suffix, ofTarget := strings.CutPrefix(entry.Name(), target)
		if partialName.MatchString(entry.Name()) || ofTarget && firstPartialSuffix.MatchString(suffix) {
			filelock.RemoveIfFree(filepath.Join(scratch, entry.Name()))
		}
	}
}
