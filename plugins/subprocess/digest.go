package subprocess

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/internal/roots"
)

// digest hashes strings, and slices and maps of strings.
func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:])
}

// fileDigests hashes each file once, because steps are bound many times.
type fileDigests struct{ byPath sync.Map }

func (d *fileDigests) of(path string) (string, error) {
	if sum, ok := d.byPath.Load(path); ok {
		return sum.(string), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	d.byPath.Store(path, sum)
	return sum, nil
}

func (d *fileDigests) ofAssets(assets map[string]string) (string, error) {
	sums := map[string]string{}
	for name, path := range assets {
		var err error
		if sums[name], err = d.of(path); err != nil {
			return "", op.BadParam("assets", "cannot read %s: %w", name, err)
		}
	}
	return digest(sums), nil
}

// ofParams identifies what a step's path parameters name, which fingerprints would otherwise leave
// out: a file by its content, and anything else by its path.
func (d *fileDigests) ofParams(spec op.Spec, cfg op.Config) (string, error) {
	var parts []string
	for _, param := range spec.Params {
		var paths []string
		switch {
		case param.Type == op.Paths:
			paths = cfg.Params.Strings(param.Name)
		case param.Type == op.Path && cfg.Params.Has(param.Name):
			paths = []string{cfg.Params.String(param.Name)}
		}
		for _, path := range paths {
			part, file := path, locate(workFolder(cfg.Dir), path)
			if _, err := storage.Resolve("", file); errors.Is(err, roots.ErrNotGranted) {
				return "", &op.ParamError{Name: param.Name, Err: err}
			}
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
				if part, err = d.of(file); err != nil {
					return "", op.BadParam(param.Name, "cannot be read: %w", err)
				}
			}
			parts = append(parts, param.Name, part)
		}
	}
	if parts == nil {
		return "", nil
	}
	return digest(parts), nil
}
