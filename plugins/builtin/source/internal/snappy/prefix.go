package snappy

import (
	"encoding/binary"
	"io"
	"unsafe"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/stream"
)

// Prefix reads and decodes only as much of a block as it is asked for.
type Prefix struct {
	in      *stream.Reader
	content []byte
	done    int
}

// NewPrefix prepares to decode the block that is next in in. Content must have the size of the result.
func NewPrefix(in *stream.Reader, content []byte) (*Prefix, error) {
	size, err := binary.ReadUvarint(in)
	if err == nil && size != uint64(len(content)) {
		err = errDamaged
	}
	return &Prefix{in: in, content: content}, err
}

// Grow decodes at least the first n bytes of the content. It may overwrite the rest.
func (p *Prefix) Grow(n int) error {
	for p.done < min(n, len(p.content)) {
		data, err := p.in.Peek(longestTag)
		if err != nil && (len(data) == 0 || stream.IsFault(err)) {
			return err
		}
		var used int
		if p.done, used = decodeShort(p.content, p.done, n, data); used > 0 {
			err = p.in.Skip(int64(used))
		} else {
			err = p.decodeOne(data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeOne takes the tag, of any kind, that data starts with.
func (p *Prefix) decodeOne(data []byte) error {
	length, distance, size := parseTag(data)
	if size == 0 || length > uint64(len(p.content)-p.done) || distance == 0 || distance > int64(p.done) {
		return errDamaged
	}
	if err := p.in.Skip(int64(size)); err != nil {
		return err
	}
	start := p.done
	p.done += int(length)
	if distance < 0 {
		_, err := io.ReadFull(p.in, p.content[start:p.done])
		return err
	}
	for at := start; at < p.done; { // A copy longer than its distance repeats itself.
		at += copy(p.content[at:p.done], p.content[start-int(distance):at])
	}
	return nil
}

// move is what decodeShort copies for each tag, whatever its length.
type move [16]byte

// shortCopies describes, by tag, the copies that fit a move. The others have a mask and a distance of 0.
var shortCopies = func() (all [256]struct{ length, mask, distance, _ uint16 }) {
	for tag := range all {
		length, distance, size := parseTag([]byte{byte(tag), 0, 0})
		if size > 0 && distance >= 0 && length <= uint64(len(move{})) {
			all[tag].length, all[tag].mask, all[tag].distance = uint16(length), 1<<(8*(size-1))-1, uint16(distance)
		} else {
			all[tag].length = 1
		}
	}
	return all
}()

// decodeShort goes on from content[done] until it has n bytes, meets a tag that is not short and sound, or comes
// near the end of either slice. Integers compress to two short tags each, of unpredictable sizes, so it does not
// branch on those.
func decodeShort(content []byte, done, n int, data []byte) (_, used int) {
	const width = len(move{})
	to, from := unsafe.Pointer(unsafe.SliceData(content)), unsafe.Pointer(unsafe.SliceData(data))
	n = min(n, len(content)-2*width)
	for last := len(data) - 2*width; done < n && used < last; {
		word := binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(from, used))[:])
		tag := int(byte(word))
		if tag&^(4*(width-1)) == 0 { // a literal
			*(*move)(unsafe.Add(to, done)) = *(*move)(unsafe.Add(from, used+1))
			done += tag>>2 + 1
			used += tag>>2 + 2
			if tag>>2+2 >= 8 {
				continue
			}
			tag = int(byte(word >> ((2*tag + 16) & 63))) // This is sooner than loading it.
		}
		c := &shortCopies[tag]
		distance := int(binary.LittleEndian.Uint16((*[2]byte)(unsafe.Add(from, used+1))[:])&c.mask | c.distance)
		if distance < int(c.length) || distance > done {
			break
		}
		*(*move)(unsafe.Add(to, done)) = *(*move)(unsafe.Add(to, done-distance))
		done += int(c.length)
		used += tag&3 + 1
	}
	return done, used
}
