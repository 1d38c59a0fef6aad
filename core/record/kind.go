package record

import (
	"fmt"
	"slices"
	"strings"
)

// Kind says what a value holds. The numbers are part of the frame encoding.
type Kind uint8

// The kinds of value. In a Type, Null stands for a kind that is not known.
const (
	Null Kind = iota
	Tensor
	Bytes
	String
	List
	Struct
)

var kindNames = []string{"null", "tensor", "bytes", "string", "list", "struct"}

func (k Kind) String() string { return enumName(kindNames, k) }

// MarshalText writes the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the kind's name.
func (k *Kind) UnmarshalText(text []byte) error { return parseEnum(kindNames, "kind", text, k) }

// Role says what a tensor means, so that a geometric step can move an image, its mask and its
// boxes together. The numbers are part of the frame encoding.
type Role uint8

// The roles.
const (
	NoRole    Role = iota
	Image          // height x width x channel
	Planar         // an image as channel x height x width
	Mask           // height x width, or count x height x width
	Boxes          // count x 4, as x1, y1, x2, y2 in pixels
	BoxValues      // one row per box, such as labels or areas
	Audio          // channel x time
	Tokens         // token ids
	Keypoints      // ... x 2 as x, y in pixels, or ... x 3 with a visibility
	Numbers        // a plain list of numbers inside a struct or a list, and never a field
)

var roleNames = []string{"none", "image", "planar", "mask", "boxes", "box_values", "audio", "tokens", "keypoints", "numbers"}

func (r Role) String() string { return enumName(roleNames, r) }

// MarshalText writes the role's name.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the role's name.
func (r *Role) UnmarshalText(text []byte) error { return parseEnum(roleNames, "role", text, r) }

func enumName[E ~uint8](names []string, e E) string {
	if int(e) < len(names) {
		return names[e]
	}
	return fmt.Sprint(uint8(e))
}

func parseEnum[E ~uint8](names []string, what string, text []byte, e *E) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("unknown %s %q: use one of %s", what, text, strings.Join(names, ", "))
	}
	*e = E(i)
	return nil
}
