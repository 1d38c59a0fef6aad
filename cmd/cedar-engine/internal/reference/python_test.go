package reference

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// The built-ins do not have all that a Spec allows.
func TestPythonAcceptsTheFunctionOfAnAwkwardSpec(t *testing.T) {
	spec := op.Spec{Name: "text.import", Kind: op.Map, Doc: `Splits at \N or """.`, Params: []op.Param{
		{Name: "lambda", Type: op.Float, Default: 1},
		{Name: "modes", Type: op.Strings, Default: []string{"str"}, Choices: []string{"str", `"`}},
		{Name: "id", Type: op.Int, Required: true},
		{Name: "table", Type: op.Any, Default: map[string]any{"a": nil}},
	}}
	const check = `
import inspect, sys
scope = {"__package__": "cedar_engine", "__name__": "cedar_engine.text"}
exec(sys.stdin.read(), scope)
function = scope["import_"]
print(*inspect.signature(function).parameters, function.__doc__.split("\n")[0])
print(function(0.5, id=3, field="x"))
`
	python := exec.Command(cmp.Or(os.Getenv("CEDAR_PYTHON"), "python3"), "-c", check)
	python.Env = append(os.Environ(), "PYTHONPATH=../../../../sdk/python/src")
	python.Stdin = strings.NewReader(Python([]op.Spec{spec})["text.py"])
	got, err := python.CombinedOutput()
	want := "lambda_ modes id table field after " + spec.Doc + "\ntext.import(lambda=0.5, id=3, field='x')\n"
	if err != nil || string(got) != want {
		t.Errorf("got (%v)\n%s\nwant\n%s", err, got, want)
	}
}
