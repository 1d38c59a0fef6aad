package subprocess

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/internal/pluginrpc"
)

func TestATimeoutIsSecondsOrHasAUnit(t *testing.T) {
	const refused = 0
	for given, want := range map[any]time.Duration{
		3: 3 * time.Second, 0.25: 250 * time.Millisecond, 2e6: 2e6 * time.Second, "30s": 30 * time.Second, "2m": 2 * time.Minute,
		0: refused, "-1s": refused, "soon": refused, true: refused, 1e30: refused, math.NaN(): refused,
	} {
		var s settings
		params, err := op.NewParams(Settings(), map[string]any{"timeout": given, "start_timeout": given})
		if err == nil {
			s, err = readSettings(Config{Settings: params})
		}
		if s.timeout != want || s.startTimeout != want || (err != nil) != (want == refused) {
			t.Errorf("%v gave %v, %v and the error %v; want %v", given, s.timeout, s.startTimeout, err, want)
		}
	}
}

func TestAnAssetsPathTakesTheFormsOfAnyOther(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for given, want := range map[string]string{
		"words.txt": "/project/words.txt", "~/words.txt": "/home/ann/words.txt", "file:///data/words.txt": "/data/words.txt",
	} {
		var s settings
		params, err := op.NewParams(Settings(), map[string]any{"assets": map[string]any{"words": given}})
		if err == nil {
			s, err = readSettings(Config{Settings: params, Env: op.Env{Dir: "/project"}})
		}
		if err != nil || s.assets["words"] != want {
			t.Errorf("%s gave %v, %v; want %s", given, s.assets, err, want)
		}
	}
}

func TestParametersThatHoldPartsOfADocumentAreRefused(t *testing.T) {
	for _, kind := range []op.ParamType{op.Steps, op.Sources} {
		spec := op.Spec{Name: "f", Kind: op.Map, Params: []op.Param{{Name: "p", Type: kind}}}
		if err := new(Plugin).offer(pluginrpc.Operator{Spec: spec, Code: "1"}, "1"); err == nil || !strings.Contains(err.Error(), "cannot take") {
			t.Errorf("%s gave %v", kind, err)
		}
	}
}
