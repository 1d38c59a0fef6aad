package split

import (
	"errors"
	"fmt"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"
)

// A pattern comes from a file, and may backtrack without end.
const matchTimeout = 30 * time.Second

// cutByRegex adds a stage for a pattern that has no matcher of its own.
func (s *Splitter) cutByRegex(pattern, behavior string, invert bool) error {
	regex, err := compile(pattern)
	if err != nil {
		return fmt.Errorf("the Split pre-tokenizer's pattern %#.200q is not supported: %w", pattern, err)
	}
	shared, err := newCutter(behavior, invert)
	if err != nil {
		return err
	}
	s.stages = append(s.stages, func(next Sink, fail func(error)) Sink {
		var matches [][]int
		c := shared
		c.match = func(_ []byte, at int) int {
			if len(matches) == 0 || matches[0][0] != at {
				return at
			}
			end := matches[0][1]
			matches = matches[1:]
			return end
		}
		return func(text []byte, first bool) bool {
			var err error
			if matches, err = regex.FindAllStringIndex(string(text), -1); err != nil {
				fail(fmt.Errorf("the tokenizer's Split pattern backtracks too much on this text: %w", err))
				return false
			}
			return c.run(text, first, next)
		}
	})
	return nil
}

func compile(pattern string) (*regexp2.Regexp, error) {
	translated, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(translated, syntax.ParseOptions{})
	if err != nil {
		return nil, errSyntax // The library's error would quote the translation.
	}
	if tree.Root.ComputeMinLength() == 0 {
		return nil, errors.New("it can match an empty text")
	}
	regex, err := regexp2.Compile(translated, regexp2.Multiline)
	if err != nil {
		return nil, errSyntax
	}
	regex.MatchTimeout = matchTimeout
	return regex, nil
}
