package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/trie"
)

// unigram spells a word with the pieces whose scores have the highest sum.
type unigram struct {
	vocab        map[string]uint32
	pieces       *trie.Trie
	scores       []float64
	unknown      uint32
	unknownScore float64
	bytes        byteTokens
}

// path is the best way found to spell a prefix of the word: its score, and its last piece.
type path struct {
	score    float64
	size, id uint32
}

func newUnigram(c Config) (*Model, error) {
	const unknownPenalty = 10
	var entries [][2]any
	decoder := json.NewDecoder(bytes.NewReader(c.Vocab))
	decoder.UseNumber()
	if err := decoder.Decode(&entries); err != nil || len(entries) == 0 {
		return nil, errors.New("the model's vocab is not a list of pieces and their scores")
	}
	u := &unigram{vocab: make(map[string]uint32, len(entries)), pieces: trie.New(), unknown: none}
	for id, entry := range entries {
		piece, isText := entry[0].(string)
		score, isNumber := entry[1].(json.Number)
		if !isText || !isNumber {
			return nil, fmt.Errorf("entry %d of the model's vocab is not a piece and its score", id)
		}
		u.vocab[piece], u.scores = uint32(id), append(u.scores, parseScore(score))
		u.pieces.Add(piece, uint32(id))
	}
	if c.UnkID != nil {
		if u.unknown = *c.UnkID; int(u.unknown) >= len(entries) {
			return nil, fmt.Errorf("the model's unk_id %d is not in its vocab", u.unknown)
		}
	}
	m := &Model{Vocab: u.vocab, Size: len(entries), Encode: u.encode}
	u.unknownScore, u.bytes = slices.Min(u.scores)-unknownPenalty, m.byteTokens(c.ByteFallback)
	return m, nil
}

// parseScore rounds twice, as the library's JSON parser does: the digits, and then their quotient by
// a power of ten. The last bit decides between spellings that have the same pieces in another order.
func parseScore(text json.Number) float64 {
	nearest, _ := text.Float64()
	number, exponent, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(string(text), "-")), "e")
	whole, fraction, _ := strings.Cut(number, ".")
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	power, _ := strconv.Atoi(exponent)
	if power -= len(fraction); err != nil || power > 0 || power < -31 {
		return nearest
	}
	return math.Copysign(float64(digits)/math.Pow10(-power), nearest)
}

func (u *unigram) encode(s *Scratch, ids []uint32, word []byte) ([]uint32, error) {
	s.best = append(s.best[:0], make([]path, len(word)+1)...)
	if err := u.search(s.best, word); err != nil {
		return ids, err
	}
	before := len(ids)
	for end := len(word); end > 0; {
		start := end
		for start > 0 && s.best[start].id == u.unknown {
			start -= int(s.best[start].size)
		}
		if start == end {
			ids, end = append(ids, s.best[end].id), end-int(s.best[end].size)
			continue
		}
		from := len(ids)
		ids, end = u.appendUnknown(ids, word[start:end]), start
		slices.Reverse(ids[from:])
	}
	slices.Reverse(ids[before:])
	return ids, nil
}

func (u *unigram) search(best []path, word []byte) error {
	offer := func(start, end int, id uint32, score float64) bool {
		score += best[start].score
		better := best[end].size == 0 || score > best[end].score
		if better {
			best[end] = path{score, uint32(end - start), id}
		}
		return better
	}
	for start := 0; start < len(word); {
		_, size := utf8.DecodeRune(word[start:])
		known := false
		for end, node := start+1, trie.Root; end <= len(word) && node != 0; end++ {
			next, id, whole := u.pieces.Next(node, word[end-1])
			if node = next; whole {
				offer(start, end, id, u.scores[id])
				known = known || end == start+size
			}
		}
		if !known && offer(start, start+size, u.unknown, u.unknownScore) && u.unknown == none {
			return errNoUnknown
		}
		start += size
	}
	return nil
}

// appendUnknown spells a whole run of unknown pieces.
func (u *unigram) appendUnknown(ids []uint32, run []byte) []uint32 {
	if id, ok := u.vocab[string(run)]; ok {
		return append(ids, id)
	}
	if spelled, ok := u.bytes.spell(ids, run); ok {
		return spelled
	}
	return append(ids, u.unknown)
}
