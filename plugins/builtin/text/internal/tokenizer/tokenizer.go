// Package tokenizer turns text into the ids that Hugging Face's `tokenizers` library gives for the
// same tokenizer.json.
package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/model"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/normalize"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/split"
)

// Tokenizer is a parsed file. It is safe for concurrent use.
type Tokenizer struct {
	// Layout is what the file asks for around a text's ids.
	Layout Layout
	// LargestID is the largest id that a text can give.
	LargestID uint32

	// Added tokens are sought in the raw text, and then in the normal form of what is left.
	raw, normal   addedTokens
	addedIDs      map[string]uint32
	normalizer    normalize.Normalizer
	splitter      split.Splitter
	model         *model.Model
	postProcessor *postProcessor
	// extents has one entry for each id, once a text has needed offsets.
	extents     []extent
	extentsOnce sync.Once

	// idle is no sync.Pool, which would drop the word caches of workers that wait through two collections.
	mu   sync.Mutex
	idle []*Encoder
}

// File is a tokenizer.json.
type File struct {
	Version       string
	Added         []AddedToken `json:"added_tokens"`
	Normalizer    *normalize.Config
	PreTokenizer  *split.Config `json:"pre_tokenizer"`
	Model         *model.Config
	PostProcessor *postProcessor `json:"post_processor"`
	Truncation    *truncation
	Padding       *padding
}

// Parse reads a tokenizer.json. It refuses, by name, any part that it could not follow exactly.
func Parse(data []byte) (*Tokenizer, error) { return ParseChanged(data, func(*File) {}) }

// ParseChanged is Parse for the file as change leaves it.
func ParseChanged(data []byte, change func(*File)) (*Tokenizer, error) {
	var f File
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &f); err != nil {
		return nil, fmt.Errorf("it is not a tokenizer.json: %w", err)
	}
	if f.Model == nil || f.Model.Vocab == nil {
		return nil, errors.New("it is not a tokenizer.json, as it has no model with a vocab; save_pretrained writes one for a fast tokenizer")
	}
	if f.Version != "" && f.Version != "1.0" {
		return nil, fmt.Errorf("the version %q is not supported; 1.0 is", f.Version)
	}
	change(&f)
	t := &Tokenizer{postProcessor: f.PostProcessor}
	err := t.addStages(&f)
	if err == nil {
		t.Layout, err = f.layout()
	}
	if err == nil {
		t.model, err = model.New(*f.Model)
	}
	if err != nil {
		return nil, err
	}
	if t.model.Joins != nil && !t.splitter.ByteLevel {
		t.splitter.CutBefore(model.SpaceMark, t.model.Joins)
	}
	for _, id := range t.model.Vocab {
		t.LargestID = max(t.LargestID, id)
	}
	return t, t.addTokens(f.Added)
}

func (t *Tokenizer) addStages(f *File) error {
	if f.Normalizer != nil {
		if err := t.normalizer.Add(*f.Normalizer); err != nil {
			return err
		}
	}
	if f.PreTokenizer != nil {
		if err := t.splitter.Add(*f.PreTokenizer); err != nil {
			return err
		}
	}
	if t.splitter.NeedsStart && t.normalizer.MovesStart != "" {
		return fmt.Errorf(`the Metaspace prepend_scheme "first" after the normalizer %q is not supported`, t.normalizer.MovesStart)
	}
	return nil
}

// ID returns the id of a whole token, as the vocabulary spells it.
func (t *Tokenizer) ID(token string) (uint32, bool) {
	if id, ok := t.addedIDs[token]; ok {
		return id, true
	}
	id, ok := t.model.Vocab[token]
	return id, ok
}

// Added lists the added tokens, which include the special ones.
func (t *Tokenizer) Added() []string { return slices.Collect(maps.Keys(t.addedIDs)) }
