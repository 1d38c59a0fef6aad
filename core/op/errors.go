package op

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

type marked struct {
	error
	retry bool
}

func (m marked) Unwrap() error { return m.error }

// Transient marks an error that the same sample might not raise again: a deadline, a killed process
// or an I/O fault. The sample is retried, and then the run fails. It is never skipped.
func Transient(err error) error { return marked{err, true} }

// Fatal marks an error that fails the run at once, with no retry and no skip.
func Fatal(err error) error { return marked{err, false} }

// IsTransient reports whether the outermost mark on err is Transient.
func IsTransient(err error) bool {
	m, ok := errors.AsType[marked](err)
	return ok && m.retry
}

// IsFatal reports whether the outermost mark on err is Fatal.
func IsFatal(err error) bool {
	m, ok := errors.AsType[marked](err)
	return ok && !m.retry
}

// Unknown is the error for a name that is not among valid. It offers the nearest valid name, or
// lists them if none is near.
func Unknown(what, name string, valid []string) error {
	const longestList = 16
	if near := nearest(name, valid); near != "" {
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, name, near) //nolint:staticcheck // It is a question.
	}
	if len(valid) == 0 || len(valid) > longestList {
		return fmt.Errorf("unknown %s %q", what, name)
	}
	return fmt.Errorf("unknown %s %q; use one of %s", what, name, strings.Join(slices.Sorted(slices.Values(valid)), ", "))
}

func nearest(name string, valid []string) string {
	const longestName = 128
	if len(name) > longestName {
		return ""
	}
	name = strings.ToLower(name)
	best, bestDistance := "", math.MaxInt
	for _, candidate := range slices.Sorted(slices.Values(valid)) {
		distance := editDistance(name, strings.ToLower(candidate))
		if _, short, ok := strings.Cut(candidate, "."); ok {
			distance = min(distance, editDistance(name, short)+1)
		}
		// A shared start, such as "image.random_", does not make two names alike.
		if distance < bestDistance && distance <= max(min(2, (len(name)+1)/2), (len(name)-sharedStart(name, candidate))*2/5) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

func sharedStart(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitute := diagonal
			if a[i] != b[j] {
				substitute++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitute, row[j]+1, diagonal+1)
		}
	}
	return row[len(b)]
}
