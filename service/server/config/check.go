package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/cedar-engine/cedar-engine/service/internal/fair"
	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

// What a tenant's process needs to run anything.
const leastMemory, leastDisk Size = 64 << 20, 1 << 20

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// checkName accepts the name of a tenant, which becomes a folder and a label.
func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q must have up to 63 lower-case letters, digits, - and _, and start with a letter or digit", name)
	}
	return nil
}

func (t *TLS) check() error {
	if t.Cert == "" || t.Key == "" {
		return errors.New("needs both cert and key")
	}
	return nil
}

func (t *Timeouts) check() error {
	if t.Abandoned == 0 {
		return errors.New("must have abandoned above zero")
	}
	return nil
}

func (t *Tenant) check() error {
	if t.Weight > fair.MaxWeight {
		return fmt.Errorf("needs a weight of at most %d", fair.MaxWeight)
	}
	q := &t.Quota
	if q.Cache == unset {
		q.Cache = q.Memory / 2
	}
	if q.Memory < leastMemory {
		return fmt.Errorf("needs a quota.memory of at least %s", leastMemory)
	}
	if q.Disk < leastDisk {
		return fmt.Errorf("needs a quota.disk of at least %s", leastDisk)
	}
	if q.Cache >= q.Memory {
		return fmt.Errorf("has a quota.cache of %s, which is a part of its quota.memory of %s and must be less", q.Cache, q.Memory)
	}
	return nil
}

// checkAcross makes the checks that need more than one part of the file.
func (c *Config) checkAcross(d *decoder) error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return d.errorf("listen", "must have the form HOST:PORT, not %q", c.Listen)
	}
	holders := map[Hash]string{}
	err := checkTokens(d, "operator", c.Operator.Tokens, holders)
	names := slices.Sorted(maps.Keys(c.Tenants))
	for _, name := range names {
		key, t := "tenants."+name, c.Tenants[name]
		err = errors.Join(err, checkTokens(d, key, t.Tokens, holders))
		if fault := errors.Join(checkName(name), t.Check(filepath.Dir(c.File))); fault != nil {
			err = errors.Join(err, d.errorf(key, "is wrong: %v", fault))
		}
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if what := c.exposed(c.Tenants[name].Grants); what != "" {
			return d.errorf("tenants."+name, "could read %s: grant only folders that are apart from it", what)
		}
	}
	return nil
}

func checkTokens(d *decoder, holder string, tokens []Token, holders map[Hash]string) error {
	for i, token := range tokens {
		if other, taken := holders[token.Hash]; taken {
			return d.errorf(fmt.Sprint(holder, ".tokens.", i), "is also a token of %s", other)
		}
		holders[token.Hash] = holder
	}
	return nil
}

// exposed describes something private that the grants reach. Such grants are refused, since Landlock
// cannot take a part out of a folder.
func (c *Config) exposed(g grants.Grants) string {
	state := grants.Grants{Roots: []string{string(c.State)}}
	if slices.ContainsFunc(g.Readable(), state.Exposes) {
		return "a part of the state folder " + string(c.State)
	}
	private := [][2]string{{"the configuration", c.File}, {"the state folder", string(c.State)}}
	if c.TLS != nil {
		private = append(private, [2]string{"the TLS key", string(c.TLS.Key)})
	}
	for _, t := range c.Tenants {
		for _, file := range t.SecretFiles() {
			private = append(private, [2]string{"the credentials in", file})
		}
	}
	for _, p := range private {
		if what, path := p[0], p[1]; path != "" && g.Exposes(path) {
			return what + " " + path
		}
	}
	return ""
}
