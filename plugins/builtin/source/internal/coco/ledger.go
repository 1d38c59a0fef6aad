package coco

import (
	"os"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
)

// ledger holds the objects, which come in any order, until the scan can group them by image. They go to
// a temporary file, or stay in memory if that cannot be written.
type ledger struct {
	file    *os.File
	written int64
	pending []byte // what follows the written bytes
	failed  bool
}

func (l *ledger) put(text []byte) index.Blob {
	const mostPending = 1 << 20
	at := index.Blob{Offset: l.written + int64(len(l.pending)), Length: int64(len(text))}
	if l.pending = append(l.pending, text...); len(l.pending) >= mostPending && !l.failed {
		l.failed = l.flush() != nil
	}
	return at
}

func (l *ledger) flush() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "cedar-coco"); err != nil {
			return err
		}
		_ = os.Remove(l.file.Name()) // It works as well with a name.
	}
	if _, err = l.file.Write(l.pending); err == nil {
		l.written, l.pending = l.written+int64(len(l.pending)), l.pending[:0]
	}
	return err
}

func (l *ledger) get(at index.Blob) ([]byte, error) {
	if at.Offset >= l.written {
		return l.pending[at.Offset-l.written:][:at.Length], nil
	}
	return at.Read(l.file)
}

func (l *ledger) close() {
	if l.file != nil {
		_ = l.file.Close() // Nothing in it is wanted any more.
	}
}
