// Package requirements checks that an interpreter has the packages that a Python plugin declares.
package requirements

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/printable"
	"github.com/cedar-engine/cedar-engine/internal/shell"
)

const (
	maxCount  = 100
	maxLength = 200
	clause    = `(~=|===?|!=|<=?|>=?) *[\w.*+!-]+ *`
)

// form admits no URL and no option, since an error offers the requirement as an argument for pip.
var form = regexp.MustCompile(`^[A-Za-z0-9][\w.-]* *(\[[\w., -]*\] *)?(` + clause + `(, *` + clause + `)*)?(;[ -~]+)?$`)

//go:embed unmet.py
var script string

// Validate refuses what is not a list of packages' names, each with optional extras, versions and markers.
func Validate(requirements []string) error {
	if len(requirements) > maxCount {
		return fmt.Errorf("it has %d dependencies, and the limit is %d", len(requirements), maxCount)
	}
	for _, text := range requirements {
		if len(text) > maxLength || !form.MatchString(text) {
			return fmt.Errorf("the dependency %.200q is not a package with optional versions, such as scipy>=1.11", text)
		}
	}
	return nil
}

// Check names the requirements that python does not meet. It imports none of them, and installs nothing.
// A nil environ means this process's.
func Check(ctx context.Context, python string, requirements, environ []string) error {
	if err := Validate(requirements); err != nil || len(requirements) == 0 {
		return err
	}
	cmd := exec.CommandContext(ctx, python, append([]string{"-c", script}, requirements...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = environ, &stderr
	out, err := cmd.Output()
	var unmet []struct{ Requirement, Found string }
	if err == nil {
		// A site's start-up code may have printed before the script.
		err = json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &unmet)
	}
	if err != nil {
		return fmt.Errorf("cannot check its dependencies with %s: %w %s", python, err, printable.Line(stderr.String(), 500))
	}
	if len(unmet) == 0 {
		return nil
	}
	var needs, arguments []string
	for _, u := range unmet {
		needs = append(needs, fmt.Sprintf("%s (%s)", u.Requirement, u.Found))
		arguments = append(arguments, shell.Quote(u.Requirement))
	}
	return fmt.Errorf("it needs packages that %s lacks: %s. To install them: %s -m pip install %s",
		python, strings.Join(needs, ", "), shell.Quote(python), strings.Join(arguments, " "))
}
