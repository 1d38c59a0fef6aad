package classes

import (
	"regexp"
	"strings"
)

// splitWord finds the word that names a part of a data set, as in train, val2017 or seg_test.
var splitWord = regexp.MustCompile(`(^|[^a-z])(trainval|train(?:ing)?|val(?:id|idate|idation)?|dev|test(?:ing)?|eval(?:uation)?|holdout)(set|data)?($|[^a-z])`)

// CutSplit reports whether a folder's name has such a word, and returns what is left without it.
func CutSplit(name string) (rest string, found bool) {
	name = strings.ToLower(name)
	return splitWord.ReplaceAllString(name, "$1$4"), splitWord.MatchString(name)
}
