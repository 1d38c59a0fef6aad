package storage

import (
	"fmt"
	"strconv"
	"strings"
)

const maxAlternatives = 1_000_000

var errTooManyAlternatives = fmt.Errorf("its braces stand for more than %d paths; use a folder or a glob", maxAlternatives)

// expandBraces expands {a,b} and {000..127} as a shell does. Other braces stay as they are.
func expandBraces(pattern string) ([]string, error) {
	var done []string
	for pending := []string{pattern}; len(pending) > 0; {
		last := len(pending) - 1
		text := pending[last]
		pending = pending[:last]
		start, end, choices, err := firstGroup(text)
		if err != nil {
			return nil, err
		}
		if choices == nil {
			done = append(done, text)
		}
		for i := len(choices) - 1; i >= 0; i-- {
			pending = append(pending, text[:start]+choices[i]+text[end+1:])
		}
		if len(done)+len(pending) > maxAlternatives {
			return nil, errTooManyAlternatives
		}
	}
	return done, nil
}

// firstGroup finds the first braces that hold a list or a range.
func firstGroup(text string) (start, end int, choices []string, err error) {
	for start := range len(text) {
		if text[start] != '{' {
			continue
		}
		end, choices := splitGroup(text, start)
		if len(choices) == 1 {
			choices, err = numberRange(choices[0])
		}
		if choices != nil || err != nil {
			return start, end, choices, err
		}
	}
	return 0, 0, nil, nil
}

func splitGroup(text string, start int) (end int, parts []string) {
	depth, from := 0, start+1
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == '}':
			return i, append(parts, text[from:i])
		case c == ',' && depth == 0:
			parts, from = append(parts, text[from:i]), i+1
		}
	}
	return 0, nil
}

func numberRange(text string) ([]string, error) {
	from, to, _ := strings.Cut(text, "..")
	first, firstErr := strconv.ParseUint(from, 10, 62)
	last, lastErr := strconv.ParseUint(to, 10, 62)
	if firstErr != nil || lastErr != nil {
		return nil, nil //nolint:nilerr // Such braces are part of a name.
	}
	count := max(first, last) - min(first, last) + 1
	if count > maxAlternatives {
		return nil, errTooManyAlternatives
	}
	width := 0
	if len(from) > 1 && from[0] == '0' || len(to) > 1 && to[0] == '0' {
		width = max(len(from), len(to))
	}
	numbers := make([]string, count)
	for i := range count {
		n := first + i
		if last < first {
			n = first - i
		}
		numbers[i] = fmt.Sprintf("%0*d", width, n)
	}
	return numbers, nil
}
