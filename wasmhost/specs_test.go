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
