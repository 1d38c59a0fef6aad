package chat

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

// standardTokens are in the order in which transformers adds those that a vocabulary lacks.
var standardTokens = []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}

// parseToken reads a token of a config: its text, or an object.
func parseToken(raw json.RawMessage, special bool) tokenizer.AddedToken {
	var token tokenizer.AddedToken
	var members settings
	if json.Unmarshal(raw, &token.Content) == nil || json.Unmarshal(raw, &members) != nil {
		return token
	}
	token.Normalized = !special && !setting[bool](members, "special")
	if json.Unmarshal(raw, &token) != nil {
		return tokenizer.AddedToken{}
	}
	return token
}

// addTokens sets the model's special tokens, and gives f the added tokens that transformers would.
func (m *Model) addTokens(f *tokenizer.File, c class, files map[string]settings) {
	config := maps.Clone(files[configFile])
	listed := map[int]tokenizer.AddedToken{}
	if _, ok := config["added_tokens_decoder"]; ok {
		for id, raw := range setting[map[int]json.RawMessage](config, "added_tokens_decoder") {
			listed[id] = parseToken(raw, false)
		}
		if c.rebuild != nil {
			f.Added = nil
		}
	} else {
		maps.Copy(config, files[specialTokensFile])
	}
	specials := m.readSpecials(config, c)
	if _, ok := config["added_tokens_decoder"]; !ok {
		isSpecial, inFile := indexTokens(specials), indexTokens(f.Added)
		for text := range files[addedTokensFile] {
			if _, known := inFile[text]; !known {
				_, special := isSpecial[text]
				listed[setting[int](files[addedTokensFile], text)] = tokenizer.AddedToken{Content: text, Normalized: !special}
			}
		}
	}
	places := indexTokens(f.Added)
	add := func(token tokenizer.AddedToken, replaces bool) {
		if i, known := places[token.Content]; !known {
			places[token.Content], f.Added = len(f.Added), append(f.Added, token)
		} else if replaces {
			f.Added[i] = token
		}
	}
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		add(listed[id], true)
	}
	for _, token := range specials {
		if c.plainSpecials {
			token = tokenizer.AddedToken{Content: token.Content}
		}
		add(token, c.plainSpecials)
	}
}

func indexTokens(tokens []tokenizer.AddedToken) map[string]int {
	places := make(map[string]int, len(tokens))
	for i, token := range tokens {
		places[token.Content] = i
	}
	return places
}

// readSpecials sets the tokens that have names, and returns them with those that have none.
func (m *Model) readSpecials(config settings, c class) (all []tokenizer.AddedToken) {
	m.specials = map[string]string{}
	extra := setting[settings](config, "extra_special_tokens")
	maps.Copy(config, extra)
	names := slices.Clone(standardTokens)
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if (strings.HasSuffix(name, "_token") || extra[name] != nil) && !slices.Contains(standardTokens, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		token := tokenizer.AddedToken{Content: c.specials[name]}
		if raw, stated := config[name]; stated {
			token = parseToken(raw, true)
		} else if c.unknown {
			m.unstated = append(m.unstated, name)
		}
		if token.Content != "" {
			m.specials[name], all = token.Content, append(all, token)
		}
	}
	unnamed := setting[[]json.RawMessage](config, "extra_special_tokens")
	if len(unnamed) == 0 {
		unnamed = setting[[]json.RawMessage](config, "additional_special_tokens")
	}
	for _, raw := range unnamed {
		all = append(all, parseToken(raw, true))
	}
	return all
}
