// Package config reads registry.yaml, which says whom a user trusts and how to reach hosts.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/opencontainers/go-digest"
	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
	"github.com/cedar-engine/cedar-engine/registry/internal/remote"
)

const (
	version        = 1
	defaultMaxSize = "1GiB"
	everywhere     = "*"
)

// Config is the file's content. Its paths start at the working directory.
type Config struct {
	Path    string
	MaxSize int64 // of all of a plugin's files together
	Hosts   map[string]remote.Settings
	Allow   []digest.Digest
	// Search has the prefixes to search beside the local registry.
	Search []string
	// ForTenant refuses subprocess plugins, whoever signed them, and digests that belong to another name.
	ForTenant bool
	rules     []rule
	otherHost remote.Settings
}

// Restricted has the same keys and settings for every host, and runs only Wasm.
func Restricted(maxSize int64, keys []string, host remote.Settings) *Config {
	return &Config{Path: "the server", MaxSize: maxSize, ForTenant: true, rules: []rule{{keys: keys}}, otherHost: host}
}

// Host says how to reach a host.
func (c *Config) Host(name string) remote.Settings { return cmp.Or(c.Hosts[name], c.otherHost) }

type rule struct {
	prefix *ref.Ref // nil for everywhere
	keys   []string
}

type file struct {
	Version int                        `yaml:"version"`
	Trust   map[string][]string        `yaml:"trust"`
	Allow   []string                   `yaml:"allow"`
	Hosts   map[string]remote.Settings `yaml:"hosts"`
	Search  []string                   `yaml:"search"`
	MaxSize string                     `yaml:"max_size"`
}

// Load reads $CEDAR_REGISTRY_CONFIG, which must exist, or else the user's file if there is one.
func Load() (*Config, error) {
	path := os.Getenv("CEDAR_REGISTRY_CONFIG")
	named := path != ""
	if !named {
		dir, err := os.UserConfigDir()
		if err != nil {
			dir = os.DevNull
		}
		path = filepath.Join(dir, "cedar-engine", "registry.yaml")
	}
	data, err := os.ReadFile(path)
	if !named && (errors.Is(err, fs.ErrNotExist) || filepath.Dir(filepath.Dir(path)) == os.DevNull) {
		data, err = fmt.Appendf(nil, "version: %d", version), nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the trust policy: %w", err)
	}
	c, err := Parse(data, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse refuses an unknown key, since a misspelt `trust` would otherwise turn checks off.
func Parse(data []byte, path string) (*Config, error) {
	var f file
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(&f)
	if f.Version > version {
		return nil, fmt.Errorf("it has version %d, and this engine reads %d: upgrade the engine", f.Version, version)
	} else if err != nil && len(bytes.TrimSpace(data)) > 0 {
		return nil, reword(err)
	} else if f.Version != version {
		return nil, fmt.Errorf("it must start with `version: %d`", version)
	}
	size, err := humanize.ParseBytes(cmp.Or(f.MaxSize, defaultMaxSize))
	if err != nil || size > 1<<50 {
		return nil, fmt.Errorf("max_size must be a size such as 2GiB, not %q", f.MaxSize)
	}
	c := &Config{Path: path, MaxSize: int64(size), Hosts: map[string]remote.Settings{}}
	for _, text := range f.Allow {
		d, err := ref.Digest(text)
		if err != nil {
			return nil, fmt.Errorf("allow: %w", err)
		}
		c.Allow = append(c.Allow, d)
	}
	if err := errors.Join(c.readHosts(f.Hosts), c.readTrust(f.Trust)); err != nil {
		return nil, err
	}
	return c, c.readSearch(f.Search)
}

// readSearch falls back on the servers that the file names elsewhere.
func (c *Config) readSearch(prefixes []string) error {
	for _, text := range prefixes {
		prefix, err := ref.ParsePrefix(text)
		if err == nil && prefix.Host == "" {
			err = fmt.Errorf("%q names no server: write oci://HOST or oci://HOST/NAME", text)
		}
		if err != nil {
			return fmt.Errorf("search: %w", err)
		}
		c.Search = append(c.Search, prefix.Repository())
	}
	if prefixes != nil {
		return nil
	}
	for host := range c.Hosts {
		c.Search = append(c.Search, ref.Ref{Host: host}.Repository())
	}
	for _, r := range c.rules {
		if r.prefix != nil && r.prefix.Host != "" {
			c.Search = append(c.Search, r.name())
		}
	}
	slices.Sort(c.Search)
	c.Search = slices.Compact(c.Search)
	return nil
}

func (c *Config) readHosts(hosts map[string]remote.Settings) error {
	for name, settings := range hosts {
		host, err := ref.Host(name)
		if err != nil {
			return fmt.Errorf("hosts: %w", err)
		}
		if settings.Timeout != 0 && settings.Timeout < time.Millisecond {
			return fmt.Errorf("hosts: the timeout of %s must be a time such as 30s", name)
		}
		if settings.CA != "" {
			settings.CA = c.locate(settings.CA)
		}
		c.Hosts[host] = settings
	}
	return nil
}

func (c *Config) readTrust(trust map[string][]string) error {
	for text, keys := range trust {
		var r rule
		if text != everywhere {
			prefix, err := ref.ParsePrefix(text)
			if err != nil {
				return fmt.Errorf("trust: %w", err)
			}
			if r.prefix = &prefix; prefix.Host == "" && filepath.Ext(prefix.Name) != "" && filepath.Dir(prefix.Name) == "." {
				return fmt.Errorf("trust: %[1]q seems to be a host: write oci://%[1]s", text)
			}
		}
		if len(keys) == 0 {
			return fmt.Errorf("trust: %s has no keys", text)
		}
		for _, key := range keys {
			r.keys = append(r.keys, c.locate(key))
		}
		if slices.ContainsFunc(c.rules, func(other rule) bool { return other.name() == r.name() }) {
			return fmt.Errorf("trust: %s is there twice", r.name())
		}
		c.rules = append(c.rules, r)
	}
	return nil
}

func (r rule) name() string {
	if r.prefix == nil {
		return ""
	}
	return r.prefix.Repository()
}

func (c *Config) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.Path), path)
}

// Keys returns the files of the keys that the longest matching prefix trusts, if any prefix matches.
func (c *Config) Keys(r ref.Ref) (keys []string) {
	longest := -1
	for _, rule := range c.rules {
		if (rule.prefix == nil || r.Under(*rule.prefix)) && len(rule.name()) > longest {
			keys, longest = rule.keys, len(rule.name())
		}
	}
	return keys
}
