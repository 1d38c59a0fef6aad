package csv

import (
	"bytes"
	"slices"
)

// notation is how cells spell numbers and nulls. Neither is guessed: 1,234 and NA each have two readings.
type notation struct {
	DecimalComma bool     `json:",omitzero"`
	Nulls        []string `json:",omitzero"`
}

func (n notation) isNull(cell []byte) bool {
	return len(n.Nulls) > 0 && slices.ContainsFunc(n.Nulls, func(word string) bool { return string(bytes.Trim(cell, " ")) == word })
}

// plain spells a cell as formOf and strconv expect it. Points become commas, so that 1.234 is no number.
func (n notation) plain(cell []byte) []byte {
	if !n.DecimalComma || !bytes.ContainsAny(cell, ",.") {
		return cell
	}
	swapped := bytes.Clone(cell)
	for i, c := range swapped {
		if c == ',' || c == '.' {
			swapped[i] = ',' + '.' - c
		}
	}
	return swapped
}
