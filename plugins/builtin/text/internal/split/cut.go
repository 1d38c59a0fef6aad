package split

import (
	"fmt"
	"unicode/utf8"
)

// matcher returns the end of a pattern's match that starts at text[at], or at if there is none.
type matcher func(text []byte, at int) int

func literal(s string) matcher {
	return func(text []byte, at int) int {
		if end := at + len(s); end <= len(text) && string(text[at:end]) == s {
			return end
		}
		return at
	}
}

// tiles cuts by a pattern that matches everywhere.
func tiles(match matcher) stage {
	return func(next Sink, _ func(error)) Sink {
		return func(text []byte, first bool) bool {
			for at := 0; at < len(text); first = false {
				end := match(text, at)
				if !next(text[at:end], first) {
					return false
				}
				at = end
			}
			return true
		}
	}
}

// joinRules say, for each behaviour, whether two neighbouring spans stay together, given which of
// them are delimiters.
var joinRules = map[string][2][2]bool{
	"Isolated":           {},
	"Removed":            {},
	"Contiguous":         {{true, false}, {false, true}},
	"MergedWithPrevious": {{false, true}, {false, false}},
	"MergedWithNext":     {{false, false}, {true, false}},
}

// cut adds a stage that sees a text as matches and the gaps between them. The matches are the
// delimiters, unless it is inverted.
func (s *Splitter) cut(match matcher, behavior string, invert bool) error {
	c, err := newCutter(behavior, invert)
	if err != nil {
		return err
	}
	c.match = match
	s.stages = append(s.stages, func(next Sink, _ func(error)) Sink {
		return func(text []byte, first bool) bool { return c.run(text, first, next) }
	})
	return nil
}

type cutter struct {
	match   matcher
	joins   [2][2]bool
	removes bool
	gap     int // 1 if gaps are the delimiters
}

func newCutter(behavior string, invert bool) (cutter, error) {
	joins, ok := joinRules[behavior]
	if !ok {
		return cutter{}, fmt.Errorf("the pre-tokenizer behavior %q is not supported", behavior)
	}
	c := cutter{joins: joins, removes: behavior == "Removed"}
	if invert {
		c.gap = 1
	}
	return c, nil
}

func (c *cutter) run(text []byte, first bool, next Sink) bool {
	// The piece in the making is text[start:at]. Last is 1 if its last span is a delimiter.
	start, last, matchEnd := 0, 0, 0
	for at := 0; ; {
		end := at
		for matchEnd <= end && end < len(text) {
			if matchEnd = c.match(text, end); matchEnd == end {
				_, size := utf8.DecodeRune(text[end:])
				end += size
			}
		}
		kind := c.gap
		if end == at {
			end, kind = matchEnd, 1-c.gap
		}
		if at > start && (at == len(text) || !c.joins[last][kind]) {
			if kept := !c.removes || last == 0; kept && !next(text[start:at], first && start == 0) {
				return false
			}
			start = at
		}
		if at == len(text) {
			return true
		}
		at, last = end, kind
	}
}
