package wasmhost

import (
	"strings"
	"testing"
)

func TestAModuleWithNoOperatorsIsToldHowToDeclareOne(t *testing.T) {
	_, err := parseSpecs([]byte(`{"operators": []}`))
	if err == nil || !strings.Contains(err.Error(), "#[transform]") || !strings.Contains(err.Error(), "cedar.New") {
		t.Errorf("got %v", err)
	}
}

func TestParametersThatFingerprintsLeaveOutAreRefused(t *testing.T) {
	for _, kind := range []string{"path", "paths", "steps", "sources"} {
		_, err := parseSpecs([]byte(`{"operators": [{"name": "f", "kind": "map", "params": [{"name": "p", "type": "` + kind + `"}]}]}`))
		if err == nil || !strings.Contains(err.Error(), "cannot have the type "+kind) {
			t.Errorf("%s gave %v", kind, err)
		}
	}
}
