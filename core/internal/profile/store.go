package profile

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/plan"
)

// Store keeps profiles by fingerprint, in a folder. They can be measured again, so it ignores its faults.
type Store struct{ Dir string }

func (s Store) path(fingerprint string) string {
	return filepath.Join(s.Dir, "profiles-v1", fingerprint+".json")
}

// Load returns a profile, or nil.
func (s Store) Load(fingerprint string) plan.Profile {
	var profile plan.Profile
	data, err := os.ReadFile(s.path(fingerprint))
	if err != nil || json.Unmarshal(data, &profile) != nil || profile[op.SourceStep].Nanos <= 0 {
		return nil
	}
	return profile
}

// Save keeps a profile. A reader that catches it half written finds no valid JSON, and measures anew.
func (s Store) Save(fingerprint string, profile plan.Profile) {
	path := s.path(fingerprint)
	if data, err := json.Marshal(profile); err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, data, 0o600)
	}
}
