// Package config reads and edits the server's configuration file.
package config

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cedar-engine/cedar-engine/service/internal/grants"
)

// Version is that of the file's format.
const Version = 1

// DefaultListen is where a server listens unless told otherwise.
const DefaultListen = "127.0.0.1:7070"

// Config is the file's content. Its paths are absolute.
type Config struct {
	// File is empty for the configuration of a server that has none.
	File string `yaml:"-"`

	Version  int                `yaml:"version"`
	Listen   string             `yaml:"listen"`
	TLS      *TLS               `yaml:"tls"`
	State    Path               `yaml:"state"`
	Cgroup   string             `yaml:"cgroup"` // as fair.New takes it
	Operator Operator           `yaml:"operator"`
	Limits   Limits             `yaml:"limits"`
	Timeouts Timeouts           `yaml:"timeouts"`
	Tenants  map[string]*Tenant `yaml:"tenants"`
}

// TLS names two PEM files.
type TLS struct {
	Cert Path `yaml:"cert"`
	Key  Path `yaml:"key"`
}

// Operator sees and cancels all tenants' jobs, and runs none.
type Operator struct {
	Tokens []Token `yaml:"tokens"`
}

// Limits hold for each tenant, and for the operator.
type Limits struct {
	Message     Size  `yaml:"message"` // which carries a document or a checkpoint
	Upload      Size  `yaml:"upload"`  // of one file
	Requests    Count `yaml:"requests_per_second"`
	Connections Count `yaml:"connections"`
}

// Timeouts are how long the server waits.
type Timeouts struct {
	Abandoned time.Duration `yaml:"abandoned"` // for a job's client to ask for or read anything
	Idle      time.Duration `yaml:"idle"`      // for a tenant's next job, before its process is retired
	Drain     time.Duration `yaml:"drain"`     // for jobs to end after SIGTERM
}

// Tenant is a group that shares data, caches and quotas.
type Tenant struct {
	// ID is that of a token that the tenant has had, and keeps it the same tenant when its tokens change.
	ID            string  `yaml:"id"`
	Tokens        []Token `yaml:"tokens"`
	Weight        Count   `yaml:"weight"`
	Quota         Quota   `yaml:"quota"`
	grants.Grants `yaml:",inline"`
}

// Quota is what all of a tenant's jobs may use together.
type Quota struct {
	Memory    Size  `yaml:"memory"`
	Cache     Size  `yaml:"cache"` // a part of Memory; negative for automatic
	Disk      Size  `yaml:"disk"`
	Pipelines Count `yaml:"pipelines"`
	Threads   Count `yaml:"threads"` // of all its processes
}

// Load reads the file, and checks it against the folders that it names. If the file is well formed and fails
// only that check, the error comes with a Config, of which only the tokens may be used.
func Load(file string) (*Config, error) {
	file, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	return parse(text, file)
}

func parse(text []byte, file string) (*Config, error) {
	c, d := new(Config), newDecoder(file)
	c.File = file
	if err := d.document(text, c); err != nil {
		return nil, err
	}
	if c.State == "" {
		c.State = defaultState(file)
	}
	return c, c.checkAcross(d)
}
