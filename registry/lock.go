package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/registry/internal/ref"
)

const lockVersion = 1

// Lock maps references, as a pipeline writes them, to digests.
type Lock map[string]string

type lockFile struct {
	Version int  `json:"version"`
	Plugins Lock `json:"plugins"`
}

// ReadLock reads a lock file. A missing one pins nothing.
func ReadLock(path string) (Lock, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseLock(data, path)
}

// UpdateLock changes a lock file, which no other process does meanwhile.
func UpdateLock(path string, change func(Lock)) error {
	return atomicfile.Update(path, func(old []byte) ([]byte, error) {
		lock, err := parseLock(old, path)
		if err != nil {
			return nil, err
		}
		change(lock)
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false) // Ranges have < and >.
		encoder.SetIndent("", "  ")
		err = encoder.Encode(lockFile{lockVersion, lock})
		return text.Bytes(), err
	})
}

func parseLock(data []byte, path string) (Lock, error) {
	if len(data) == 0 {
		return Lock{}, nil
	}
	var file lockFile
	err := json.Unmarshal(data, &file)
	if file.Version > lockVersion {
		return nil, fmt.Errorf("%s has version %d, and this engine reads %d: upgrade the engine", path, file.Version, lockVersion)
	}
	if err == nil && (file.Version != lockVersion || file.Plugins == nil) {
		err = errors.New("it needs `version` and `plugins`")
	}
	for _, pinned := range file.Plugins {
		if err == nil {
			_, err = ref.Digest(pinned)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a lock file (%w): restore it, or remove it and run `cedar-engine lock`", path, err)
	}
	return file.Plugins, nil
}

// Pin returns a reference with its digest, be that its own or the lock's. If it has neither, it comes
// back as it is.
func (l Lock) Pin(reference string) (_ string, pinned bool, _ error) {
	r, err := ref.Parse(reference)
	if d := l[reference]; d != "" && r.Digest == "" {
		return reference + "@" + d, true, err
	}
	return reference, r.Digest != "", err
}
