package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The YAML library has only text for these faults, and names Go types in it.
var (
	unknownKey = regexp.MustCompile(`(?s)^(line \d+): field (.*) not found in type (\S+)$`)
	wrongForm  = regexp.MustCompile(`(?s)^(line \d+): cannot unmarshal .* into (\S+)$`)
)

var (
	keysOf = map[string]string{
		"config.file":     "version, trust, allow, hosts, search or max_size",
		"remote.Settings": "ca, plain_http or timeout",
	}
	formOf = map[string]string{
		"int": "a whole number", "bool": "true or false", "string": "text", "[]string": "a list such as [a, b]",
		"time.Duration": "a time such as 30s",
	}
)

// reword puts the decoder's errors in the file's own terms.
func reword(err error) error {
	typed, ok := errors.AsType[*yaml.TypeError](err)
	if !ok {
		return err
	}
	faults := make([]string, len(typed.Errors))
	for i, text := range typed.Errors {
		if m := unknownKey.FindStringSubmatch(text); m != nil {
			text = fmt.Sprintf("%s: unknown key %q; use %s", m[1], m[2], keysOf[m[3]])
		} else if m := wrongForm.FindStringSubmatch(text); m != nil {
			text = fmt.Sprintf("%s: this must be %s", m[1], cmp.Or(formOf[m[2]], "a map of keys and values"))
		}
		faults[i] = text
	}
	return errors.New(strings.Join(faults, "\n"))
}
