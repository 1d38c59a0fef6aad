// Package chat turns conversations into tokens and loss masks, as transformers and TRL do.
package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/template"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/text/internal/tokenizer"
)

// The files of a model that matter. Only the first must be there.
const (
	TokenizerFile       = "tokenizer.json"
	configFile          = "tokenizer_config.json"
	modelConfigFile     = "config.json"
	specialTokensFile   = "special_tokens_map.json"
	addedTokensFile     = "added_tokens.json"
	templateFile        = "chat_template.jinja"
	defaultTemplateFile = "additional_chat_templates/default.jinja"
	toolTemplateFile    = "additional_chat_templates/tool_use.jinja"
	// A model for images and text may have its template only here.
	processorTemplateFile = "chat_template.json"
)

// Files lists them.
var Files = []string{
	TokenizerFile, configFile, modelConfigFile, specialTokensFile, addedTokensFile,
	templateFile, defaultTemplateFile, toolTemplateFile, processorTemplateFile,
}

// Model is what transformers' AutoTokenizer makes of a model's files.
type Model struct {
	*tokenizer.Tokenizer
	// specials has the text of bos_token and the like.
	specials map[string]string
	// unstated lists the special tokens that the files leave to a class of which nothing is known here.
	unstated []string
	// sources has the templates by name, and the file that they came from.
	sources map[string]source
}

type source struct{ text, file string }

// settings is a JSON object.
type settings map[string]json.RawMessage

// setting returns a member, or the zero value if it is absent or of another type.
func setting[T any](s settings, name string) (v T) {
	if json.Unmarshal(s[name], &v) != nil {
		return *new(T)
	}
	return v
}

// Load reads a model's files, which are given by name.
func Load(files map[string][]byte) (*Model, error) {
	parsed := map[string]settings{}
	for _, name := range []string{configFile, modelConfigFile, specialTokensFile, addedTokensFile, processorTemplateFile} {
		s := settings{}
		if data, ok := files[name]; ok {
			if err := json.Unmarshal(finite(data), &s); err != nil || s == nil {
				return nil, fmt.Errorf("%s is not a JSON object", name)
			}
		}
		parsed[name] = s
	}
	config := parsed[configFile]
	for _, name := range []string{"split_special_tokens", "sanitize_control_tokens"} {
		if setting[bool](config, name) {
			return nil, fmt.Errorf("%s sets %s, which is not supported", configFile, name)
		}
	}
	m := &Model{sources: findTemplates(files, parsed)}
	var err error
	m.Tokenizer, err = tokenizer.ParseChanged(files[TokenizerFile], func(f *tokenizer.File) {
		class := classOf(config, parsed[modelConfigFile], f)
		m.addTokens(f, class, parsed)
		if class.rebuild != nil {
			class.rebuild(f, config)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", TokenizerFile, err)
	}
	return m, nil
}

// finite replaces the numbers that Python writes and JSON lacks, as a model's config may have.
func finite(data []byte) []byte {
	if json.Valid(data) {
		return data
	}
	return notFinite.ReplaceAllFunc(data, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
}

var notFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

func findTemplates(files map[string][]byte, parsed map[string]settings) map[string]source {
	found := map[string]source{}
	for _, f := range [][2]string{{"default", templateFile}, {"default", defaultTemplateFile}, {"tool_use", toolTemplateFile}} {
		if data, ok := files[f[1]]; ok {
			found[f[0]] = source{string(data), f[1]}
		}
	}
	for _, file := range []string{configFile, processorTemplateFile} {
		if len(found) > 0 {
			break
		}
		if text := setting[*string](parsed[file], "chat_template"); text != nil {
			found["default"] = source{*text, file}
		}
		for name, text := range setting[map[string]string](parsed[file], "chat_template") {
			found[name] = source{text, file}
		}
		for _, named := range setting[[]struct{ Name, Template string }](parsed[file], "chat_template") {
			found[named.Name] = source{named.Template, file}
		}
	}
	return found
}

// ErrNoTemplate is for a conversation that has no template to render it.
var ErrNoTemplate = errors.New("the model has no default chat template; name a file that holds one with `template`")

// Templates are those that render a conversation with and without tools. Either may be nil.
type Templates struct{ Default, ToolUse *template.Template }

// Templates compiles the model's own.
func (m *Model) Templates() (Templates, error) {
	var compiled [2]*template.Template
	for i, name := range []string{"default", "tool_use"} {
		if s, ok := m.sources[name]; ok {
			var err error
			if compiled[i], err = m.Compile(s.text); err != nil {
				return Templates{}, fmt.Errorf("the %s chat template in %s: %w; `template` can name another", name, s.file, err)
			}
		}
	}
	return Templates{compiled[0], compiled[1]}, nil
}

// Compile compiles a template for use with the model.
func (m *Model) Compile(text string) (*template.Template, error) {
	t, err := template.Compile(text)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(m.unstated, t.Uses); i >= 0 {
		return nil, fmt.Errorf("it uses %s, so state that, or null, in the model's %s", m.unstated[i], configFile)
	}
	return t, nil
}

// PrintsDate reports whether the text may depend on the date.
func (t Templates) PrintsDate() bool {
	return t.Default != nil && t.Default.Uses(template.DateFunction) || t.ToolUse != nil && t.ToolUse.Uses(template.DateFunction)
}
