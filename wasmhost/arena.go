package wasmhost

import "github.com/cedar-engine/cedar-engine/core/record"

// arena hands out an instance's buffer to payloads.
type arena struct {
	buffer []byte
	used   int
}

// alignment follows the frame's: wide for payloads that vector loops will walk.
func alignment(size int) int {
	if size < 256 {
		return 8
	}
	return record.FrameAlign
}

// room is the most that bring takes for v.
func room(v *record.Value, guest *memory) int {
	n := 0
	if len(v.Data) > 0 && !guest.holds(v.Data) {
		n = len(v.Data) + alignment(len(v.Data))
	}
	for i := range v.Items {
		n += room(&v.Items[i], guest)
	}
	return n
}

// bring copies those of v's payloads that lie elsewhere into the guest, and points v at them. It
// does not write to v's old Items, which may be the sample's.
func (a *arena) bring(v *record.Value, guest *memory) {
	if n := len(v.Data); n > 0 && !guest.holds(v.Data) {
		start := (a.used + alignment(n) - 1) &^ (alignment(n) - 1)
		a.used = start + copy(a.buffer[start:start+n], v.Data)
		v.Data = a.buffer[start:a.used]
	}
	if len(v.Items) > 0 {
		v.Items = append([]record.Value(nil), v.Items...)
		for i := range v.Items {
			a.bring(&v.Items[i], guest)
		}
	}
}
