package chars

import (
	_ "embed"
	"encoding/json"
	"sync"
)

//go:generate sh -c "python3 generate.py properties > properties.json"
//go:embed properties.json
var propertiesJSON []byte

// Properties returns, by its name, the ranges of each Unicode property that a pattern may use. A category of one
// letter is not listed, since it is all those that start with the letter. The escapes for a word's character, a digit and
// a space are listed as they are written, and \w also as "[\w]", which has fewer characters.
var Properties = sync.OnceValue(func() (ranges map[string][][2]rune) {
	if err := json.Unmarshal(propertiesJSON, &ranges); err != nil {
		panic(err)
	}
	return ranges
})
