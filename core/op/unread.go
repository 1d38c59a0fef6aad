package op

import "context"

// Unread is a file that a source or a step has left in storage, because the only step that looks at the
// field reads just the parts that it needs. Until then the field holds no bytes.
//
// It never leaves its worker. Where a cache or another machine comes between the two, the file is read whole.
type Unread interface {
	Field() string
	Size(ctx context.Context) (int64, error)
}
