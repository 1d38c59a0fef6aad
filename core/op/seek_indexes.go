package op

// SeekIndexes keeps what a decoder notes on a file's first decode, such as where its parts start, so that later ones cost less.
// A key is a hash of the file's content. Many workers use it at once.
type SeekIndexes interface {
	// Get returns an index, which must not be written to, or nil.
	Get(key [16]byte) []byte
	// HasRoom reports whether a new index would be kept, and so is worth making.
	HasRoom() bool
	// Put keeps a copy, if there is room.
	Put(key [16]byte, index []byte)
}
