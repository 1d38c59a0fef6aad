package text

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// tests/test_text_chat.py holds the ids and the labels to transformers'.

// chatModel writes a model with a token for each digit, and these further files.
func chatModel(t *testing.T, files map[string]string) string {
	t.Helper()
	folder, vocab := t.TempDir(), map[string]int{}
	for i, digit := range strings.Split("0123456789", "") {
		vocab[digit] = i
	}
	tokenizer, _ := json.Marshal(params{"model": params{"type": "BPE", "vocab": vocab, "merges": []string{}}})
	files[tokenizerName] = string(tokenizer)
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestChatRefusesABadModel(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"tokenizer_config.json is not a JSON object":      {"tokenizer_config.json": "[]"},
		"sets split_special_tokens":                       {"tokenizer_config.json": `{"split_special_tokens": true}`},
		"in chat_template.jinja: line 1: the filter odd ": {"chat_template.jinja": "{{ 1|odd }}"},
		"it uses eos_token, so state that":                {"tokenizer_config.json": `{"tokenizer_class": "T5Tokenizer", "chat_template": "{{ eos_token }}"}`},
	} {
		_, err := bind(chatOperator(), chatModel(t, files), nil)
		wantError(t, err, want)
	}
	_, err := bind(chatOperator(), "ORG/NAME", nil)
	wantError(t, err, "hf://ORG/NAME")
	_, err = bind(chatOperator(), chatModel(t, map[string]string{}), params{"template": "{{ messages }}"})
	wantError(t, err, "no such local file")
}

func TestChatWithoutATemplateEndsTheRun(t *testing.T) {
	step, err := bind(chatOperator(), chatModel(t, map[string]string{"config.json": `{"limit": [0.0, Infinity]}`}), nil)
	if err != nil {
		t.Fatal(err)
	}
	it := run(t, step, record.NewString(`[{"role": "user", "content": "1"}]`))
	if wantError(t, it.Err, "no default chat template"); !op.IsFatal(it.Err) {
		t.Error("on_error could skip every sample")
	}
}

func TestChatAssetsCoverEveryFile(t *testing.T) {
	seen := map[string]bool{}
	check := func(files map[string]string, given params) {
		step, err := bind(chatOperator(), chatModel(t, files), given)
		if err != nil {
			t.Fatal(err)
		}
		if seen[step.Assets] {
			t.Errorf("%v with %v has the fingerprint of another model", files, given)
		}
		seen[step.Assets] = true
	}
	check(map[string]string{}, nil)
	for _, name := range []string{"tokenizer_config.json", "config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"} {
		check(map[string]string{name: "{}"}, nil)
	}
	for _, template := range []string{"1", "2"} {
		check(map[string]string{}, params{"template": write(t, template)})
	}
}
