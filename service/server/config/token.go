package config

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// Hash is all that the server keeps of a token. A token has 130 random bits, so a slow hash or a
// salt would add nothing.
type Hash [sha256.Size]byte

// Token is an entry of the file.
type Token struct {
	Hash    Hash      `yaml:"sha256"`
	Note    string    `yaml:"note"`
	Expires time.Time `yaml:"expires"`
}

// Held is a token and whose it is.
type Held struct {
	Token
	Tenant string // empty for the operator
	index  int    // in its holder's list
}

// Tokens lists the operator's tokens, and then each tenant's.
func (c *Config) Tokens() (all []Held) {
	for i, token := range c.Operator.Tokens {
		all = append(all, Held{token, "", i})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Tenants)) {
		for i, token := range c.Tenants[name].Tokens {
			all = append(all, Held{token, name, i})
		}
	}
	return all
}

// IDs lists those of the tenant's tokens, and its own. Two tenants of one name are the same if they share one.
func (t *Tenant) IDs() (ids []string) {
	for _, token := range t.Tokens {
		ids = append(ids, token.Hash.ID())
	}
	if t.ID != "" {
		ids = append(ids, t.ID)
	}
	return ids
}

// HashOf hashes a token's text.
func HashOf(token string) Hash { return sha256.Sum256([]byte(token)) }

// ID names a token in logs and commands.
func (h Hash) ID() string { return hex.EncodeToString(h[:6]) }

// Expired reports whether the token had an end, and it has come.
func (t Token) Expired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

// newToken has a prefix that lets scanners find a leaked one.
func newToken() string { return "cedar_" + rand.Text() }

func (h *Hash) read(_ *decoder, n *yaml.Node) error {
	// The error leaves the value out, as it may be a token that was pasted here.
	sum, err := hex.DecodeString(n.Value)
	if err != nil || len(sum) != len(h) {
		return errors.New("must be 64 hex digits, as `cedar-engine token issue` writes them")
	}
	*h = Hash(sum)
	return nil
}

func (t *Token) check() error {
	if t.Hash == (Hash{}) || t.Hash == HashOf("") {
		return errors.New("needs sha256, the hash of a token that is not empty")
	}
	return nil
}
