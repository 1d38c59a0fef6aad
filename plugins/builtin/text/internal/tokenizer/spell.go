package tokenizer

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/model"
)

// Spell returns the text of ids for a person to read, special tokens included. It undoes no normalization,
// and searches the whole vocabulary, so that a tokenizer needs no second table.
func (t *Tokenizer) Spell(ids []int64) string {
	texts := make(map[int64]string, len(ids))
	for _, id := range ids {
		texts[id] = fmt.Sprintf("<id %d>", id)
	}
	for token, id := range t.model.Vocab {
		if _, wanted := texts[int64(id)]; wanted {
			texts[int64(id)] = t.textOf(token)
		}
	}
	for token, id := range t.addedIDs {
		texts[int64(id)] = token
	}
	var out strings.Builder
	for _, id := range ids {
		out.WriteString(texts[id])
	}
	return out.String()
}

// textOf returns the bytes that an entry of the vocabulary stands for.
func (t *Tokenizer) textOf(token string) string {
	if t.splitter.ByteLevel {
		token = bytesOf(token)
	} else if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") {
		if c, err := hex.DecodeString(token[3:5]); err == nil {
			return string(c)
		}
	}
	return t.model.Spaced(strings.ReplaceAll(token, model.SpaceMark, " "))
}

var characterBytes = func() map[rune]byte {
	table := map[rune]byte{}
	for c := range 256 {
		table[byteCharacter(byte(c))] = byte(c)
	}
	return table
}()

// bytesOf undoes byteCharacter.
func bytesOf(token string) string {
	var out strings.Builder
	for _, r := range token {
		if c, ok := characterBytes[r]; ok {
			out.WriteByte(c)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
