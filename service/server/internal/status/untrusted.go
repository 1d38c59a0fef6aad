package status

import (
	"math"
	"strings"
	"unicode"
)

// What a tenant reports is cut to these sizes, so that it cannot swell the operator's page.
const (
	longestName  = 200
	longestError = 2000
	mostSteps    = 100
	mostSkipped  = 20
)

// clean cuts text to some characters, and replaces those that are invalid, invisible or able to reorder
// the text around them. Markup is left alone, since nothing parses it.
func clean(text string, longest int) string {
	var b strings.Builder
	for _, r := range text {
		if longest--; longest < 0 {
			return b.String() + "…"
		}
		if r != '\n' && r != '\t' && !unicode.IsGraphic(r) {
			r = unicode.ReplacementChar
		}
		b.WriteRune(r)
	}
	return b.String()
}

// amount forces a reported number into a range in which sums and ratios stay finite, as JSON needs.
func amount[N int | int64 | float64](n N) float64 {
	if math.IsNaN(float64(n)) {
		return 0
	}
	return min(max(float64(n), 0), 1e15)
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }
