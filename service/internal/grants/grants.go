// Package grants says what one tenant of a server may reach. The zero Grants reaches nothing.
package grants

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/roots"
	"github.com/cedar-engine/cedar-engine/service/confine"
)

// Grants are the operator's word. They hold credentials, which never enter a tenant's process.
type Grants struct {
	// Roots are the folders that the tenant may read.
	Roots []string `yaml:"roots,omitempty" json:"roots,omitempty"`
	S3    []S3     `yaml:"s3,omitempty" json:"s3,omitempty"`
	GCS   []GCS    `yaml:"gs,omitempty" json:"gs,omitempty"`
	Hub   []Hub    `yaml:"hf,omitempty" json:"hf,omitempty"`
	// URLs are prefixes such as https://host/datasets/. A redirect must lead to one of them too.
	URLs       []string   `yaml:"urls,omitempty" json:"urls,omitempty"`
	Registries []Registry `yaml:"registries,omitempty" json:"registries,omitempty"`
	// RegistryOnly refuses all Wasm but that of Registries, so that their keys decide what may run.
	RegistryOnly bool `yaml:"registry_only,omitempty" json:"registry_only,omitempty"`
	// Plugins are subprocess plugins, which a document names as installed://NAME.
	Plugins map[string]Plugin `yaml:"plugins,omitempty" json:"plugins,omitempty"`
	Workers []Worker          `yaml:"workers,omitempty" json:"workers,omitempty"`
	// RemoteOnly leaves the Workers all that they can do, to keep the server's CPUs free.
	RemoteOnly bool `yaml:"remote_only,omitempty" json:"remote_only,omitempty"`

	pinned []string // the result of Readable when Pin was called
}

// S3 is a bucket, or a folder in one. With no keys and no file its requests are anonymous.
type S3 struct {
	Prefix          string `yaml:"prefix" json:"prefix"` // s3://bucket/folder/
	Endpoint        string `yaml:"endpoint,omitempty" json:"endpoint,omitempty"`
	Region          string `yaml:"region,omitempty" json:"region,omitempty"`
	AccessKeyID     string `yaml:"access_key_id,omitempty" json:"access_key_id,omitempty"`
	SecretAccessKey string `yaml:"secret_access_key,omitempty" json:"secret_access_key,omitempty"`
	SessionToken    string `yaml:"session_token,omitempty" json:"session_token,omitempty"`
	// CredentialsFile has the format of ~/.aws/credentials, and Profile names a section of it.
	CredentialsFile string `yaml:"credentials_file,omitempty" json:"credentials_file,omitempty"`
	Profile         string `yaml:"profile,omitempty" json:"profile,omitempty"`
	// RequesterPays agrees to pay for reading a bucket whose owner does not.
	RequesterPays bool `yaml:"requester_pays,omitempty" json:"requester_pays,omitempty"`
}

// Registry is a place that Wasm plugins may come from.
type Registry struct {
	Prefix string `yaml:"prefix" json:"prefix"` // oci://HOST/acme, or acme in the server's local registry
	// Keys are files of public keys. If there are any, one of them must have signed the plugin.
	Keys      []string `yaml:"keys,omitempty" json:"keys,omitempty"`
	Username  string   `yaml:"username,omitempty" json:"username,omitempty"`
	Password  string   `yaml:"password,omitempty" json:"password,omitempty"`
	CA        string   `yaml:"ca,omitempty" json:"ca,omitempty"`
	PlainHTTP bool     `yaml:"plain_http,omitempty" json:"plain_http,omitempty"`
	// Hosts are the others that the registry may lead to, as HOST or HOST:PORT, for its tokens or its blobs.
	Hosts []string `yaml:"hosts,omitempty" json:"hosts,omitempty"`
}

// Plugin is a program that the operator installed. It runs inside the tenant's walls.
type Plugin struct {
	Command []string `yaml:"command" json:"command"`
	// Read lists the files and folders that it needs beside the system's, such as a virtual environment.
	Read []string          `yaml:"read,omitempty" json:"read,omitempty"`
	Env  map[string]string `yaml:"env,omitempty" json:"env,omitempty"`
}

// Worker is a `cedar-engine worker --sandbox`.
type Worker struct {
	Address string `yaml:"address" json:"address"`
	Token   string `yaml:"token,omitempty" json:"token,omitempty"`
	CA      string `yaml:"ca,omitempty" json:"ca,omitempty"`
}

// Check refuses grants that are malformed, makes their paths absolute, starting at dir, and pins them.
func (g *Grants) Check(dir string) error {
	var errs []error
	note := func(what string, err error) {
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", what, err))
		}
	}
	for i := range g.Roots {
		note("roots", locateFolder(dir, &g.Roots[i]))
	}
	for i := range g.S3 {
		note("s3", g.S3[i].check(dir))
	}
	for i := range g.GCS {
		note("gs", g.GCS[i].check(dir))
	}
	for i := range g.Hub {
		note("hf", g.Hub[i].check(dir))
	}
	for _, prefix := range g.URLs {
		_, err := parseWebPrefix(prefix)
		note("urls", err)
	}
	for i := range g.Registries {
		note("registries", g.Registries[i].check(dir))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Plugins)) {
		note("plugins: "+name, g.Plugins[name].check(dir))
	}
	for i := range g.Workers {
		if g.Workers[i].Address == "" {
			note("workers", errors.New("each needs an `address`"))
		}
		note("workers", locate(dir, &g.Workers[i].CA))
	}
	if g.RemoteOnly && len(g.Workers) == 0 {
		note("remote_only", errors.New("it needs `workers`"))
	}
	g.Pin()
	return errors.Join(errs...)
}

func (r *Registry) check(dir string) error {
	err := errors.Join(checkRegistryPrefix(r.Prefix), locate(dir, &r.CA))
	for i := range r.Keys {
		err = errors.Join(err, locate(dir, &r.Keys[i]))
	}
	return err
}

func (p Plugin) check(dir string) (err error) {
	if len(p.Command) == 0 || !strings.Contains(p.Command[0], "/") {
		return errors.New("its `command` must start with the path of a program, as in [/opt/venv/bin/python, /opt/aug/aug.py]")
	}
	for i := range p.Read {
		err = errors.Join(err, locate(dir, &p.Read[i]))
	}
	return errors.Join(err, locate(dir, &p.Command[0]))
}

// locate makes a path absolute, and checks that it exists. An empty one stays so.
func locate(dir string, path *string) (err error) {
	if *path == "" {
		return nil
	}
	if !filepath.IsAbs(*path) {
		*path = filepath.Join(dir, *path)
	}
	if *path, err = filepath.Abs(*path); err == nil {
		_, err = os.Stat(*path)
	}
	return err
}

func locateFolder(dir string, path *string) error {
	if err := locate(dir, path); err != nil {
		return err
	}
	if info, err := os.Stat(*path); err != nil || !info.IsDir() {
		return fmt.Errorf("%q is not a folder", *path)
	}
	return nil
}

// Pin fixes where the granted paths lead. A tenant who can replace one by a link then gains nothing by doing so
// after Exposes has been asked.
func (g *Grants) Pin() { g.pinned = g.Readable() }

// Readable lists all that the tenant's process may read by these grants, with no link on the way.
func (g Grants) Readable() []string {
	if g.pinned != nil {
		return slices.Clone(g.pinned)
	}
	paths := slices.Clone(g.Roots)
	for _, p := range g.Plugins {
		paths = append(append(paths, p.Command[0]), p.Read...)
	}
	for i, path := range paths {
		paths[i] = withoutLinks(path)
	}
	slices.Sort(paths) // The plugins come in any order, and a list that differs takes a new process.
	return paths
}

// Exposes reports whether the tenant's process could read a path, which need not exist yet.
func (g Grants) Exposes(path string) bool {
	path, open := withoutLinks(path), g.Readable()
	if len(g.Plugins) > 0 {
		for _, folder := range confine.SystemFolders() {
			open = append(open, withoutLinks(folder))
		}
	}
	return slices.ContainsFunc(open, func(root string) bool { return roots.Under(path, root) })
}

func withoutLinks(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}
