package config

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/internal/filelock"
)

// NewTenant is what AddTenant writes. Values that are left out take their defaults when read.
type NewTenant struct {
	Roots  []string `yaml:"roots,flow,omitempty"`
	Weight int      `yaml:"weight,omitempty"`
	Quota  struct {
		Memory    string `yaml:"memory,omitempty"`
		Cache     string `yaml:"cache,omitempty"`
		Disk      string `yaml:"disk,omitempty"`
		Pipelines int    `yaml:"pipelines,omitempty"`
	} `yaml:"quota,flow,omitempty"`
}

// AddTenant adds a tenant and returns its first token. It makes the file if there is none.
func AddTenant(file, name string, tenant NewTenant) (token string, err error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	err = edit(file, true, func(top *yaml.Node, c *Config) error {
		if c.Tenants[name] != nil {
			return fmt.Errorf("there is a tenant %q already; `token issue` gives it another token", name)
		}
		entry := holderIn(top, name)
		if err := entry.Encode(tenant); err != nil {
			return err
		}
		entry.Style = 0
		token, err = addToken(tokensIn(top, name), Token{})
		return err
	})
	return token, err
}

// Issue returns a new token of a tenant, or with no name, of the operator. Of like it takes all but the hash.
func Issue(file, tenant string, like Token) (token string, err error) {
	err = edit(file, tenant == "", func(top *yaml.Node, c *Config) error {
		if tenant != "" && c.Tenants[tenant] == nil {
			return op.Unknown("tenant", tenant, slices.Collect(maps.Keys(c.Tenants)))
		}
		token, err = addToken(tokensIn(top, tenant), like)
		return err
	})
	return token, err
}

// Revoke removes a token, given its id or its text.
func Revoke(file, idOrToken string) (revoked Held, err error) {
	err = edit(file, false, func(top *yaml.Node, c *Config) error {
		for _, revoked = range c.Tokens() {
			if revoked.Hash.ID() == idOrToken || revoked.Hash == HashOf(idOrToken) {
				list := tokensIn(top, revoked.Tenant)
				list.Content = slices.Delete(list.Content, revoked.index, revoked.index+1)
				if t := c.Tenants[revoked.Tenant]; t != nil && t.ID == "" && revoked.index == 0 {
					// The server may know the tenant by no other token.
					id := ensure(top, holderIn(top, revoked.Tenant), "id", yaml.ScalarNode)
					id.SetString(revoked.Hash.ID())
				}
				return nil
			}
		}
		return errors.New("there is no such token; `token list` shows their ids")
	})
	return revoked, err
}

func holderIn(top *yaml.Node, tenant string) *yaml.Node {
	if tenant == "" {
		return ensure(top, top, "operator", yaml.MappingNode)
	}
	return ensure(top, ensure(top, top, "tenants", yaml.MappingNode), tenant, yaml.MappingNode)
}

func tokensIn(top *yaml.Node, tenant string) *yaml.Node {
	return ensure(top, holderIn(top, tenant), "tokens", yaml.SequenceNode)
}

func addToken(list *yaml.Node, like Token) (string, error) {
	token, entry := newToken(), new(yaml.Node)
	hash := HashOf(token)
	err := entry.Encode(struct {
		Hash    string    `yaml:"sha256"`
		Note    string    `yaml:"note,omitempty"`
		Expires time.Time `yaml:"expires,omitempty"`
	}{hex.EncodeToString(hash[:]), like.Note, like.Expires})
	list.Content, list.Style = append(list.Content, entry), 0
	return token, err
}

// edit changes the file only if the result is valid, and one edit at a time.
func edit(file string, create bool, change func(top *yaml.Node, c *Config) error) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	// The lock is on the folder, because the file itself gets replaced.
	target, _ := filepath.EvalSymlinks(file)
	folder, err := filelock.LockFolder(filepath.Dir(cmp.Or(target, file)))
	if err != nil {
		return err
	}
	defer folder.Close()
	text, err := os.ReadFile(file)
	if create && errors.Is(err, fs.ErrNotExist) {
		text = fmt.Appendf(nil, "version: %d\n", Version)
	} else if err != nil {
		return fmt.Errorf("cannot read the configuration: %w", err)
	}
	if text, err = edited(text, file, change); err != nil {
		return err
	}
	return atomicfile.WritePrivate(file, text)
}

func edited(text []byte, file string, change func(*yaml.Node, *Config) error) ([]byte, error) {
	// A folder that has gone missing must not keep a token from being revoked.
	before := &Config{}
	if err := newDecoder(file).document(text, before); err != nil {
		return nil, err
	}
	_, faultBefore := parse(text, file)
	tree, _ := parseTree(text, file)
	keepBlankLines(tree.Content[0], strings.Split(string(text), "\n"))
	if err := change(tree.Content[0], before); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(tree), encoder.Close()); err != nil {
		return nil, err
	}
	text = blankLine.ReplaceAll(out.Bytes(), nil)
	if c, err := parse(text, file); err != nil && (c == nil || faultBefore == nil) {
		return nil, fmt.Errorf("nothing was changed, since the result would be refused: %w", err)
	}
	return text, nil
}
