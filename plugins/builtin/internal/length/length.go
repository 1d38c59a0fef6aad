// Package length says how long a value is, for the steps that filter and group by that.
package length

import (
	"errors"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/core/record"
)

// Of counts a string's characters, a list's items, bytes, the time steps of audio, or the rows of another tensor.
func Of(v *record.Value) (int, error) {
	switch {
	case v.Kind == record.String:
		return utf8.RuneCount(v.Data), nil
	case v.Kind == record.Bytes || v.Kind == record.List:
		return len(v.Data) + len(v.Items), nil
	case v.Shape.Rank() == 0:
		return 0, errors.New("which has no length")
	case v.Role == record.Audio:
		return v.Shape.Dim(v.Shape.Rank() - 1), nil
	}
	return v.Shape.Dim(0), nil
}
