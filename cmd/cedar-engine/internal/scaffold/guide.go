package scaffold

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/internal/shell"
)

// NextSteps tells the author of a new project what to run, and how a pipeline names it. The paths
// suit a shell, and a pipeline document, in the current folder.
func (p *Project) NextSteps() string {
	return p.nextSteps("operator", "steps:\n    - image.decode\n    - aug."+p.operator())
}

// NextSourceSteps is NextSteps for a project that NewSource made.
func (p *Project) NextSourceSteps() string {
	return p.nextSteps("source", fmt.Sprintf("source:\n    aug.%s: %s", p.operator(), yamlPath(filepath.Join(p.Dir, "testdata"))))
}

func (p *Project) nextSteps(kind, use string) string {
	dir := filepath.Clean(p.Dir)
	entry := yamlPath(filepath.Join(dir, wasmFile))
	if p.language.interpreted {
		entry = fmt.Sprintf("{command: [python3, %s]}", yamlPath(filepath.Join(dir, p.language.source)))
	}
	return fmt.Sprintf(`Made the %[5]s %[1]s in %[2]s. Edit it, and then:

  cedar-engine plugin build %[3]s
  cedar-engine plugin test %[3]s

To use it, add these lines to a pipeline:

  plugins:
    aug: %[4]s
  %[6]s
`, p.operator(), filepath.Join(dir, p.language.source), shell.Quote(shell.Operand(dir)), entry, kind, use)
}

var plainPath = regexp.MustCompile(`^[\w./-]+$`)

func yamlPath(path string) string {
	if !filepath.IsAbs(path) && !strings.HasPrefix(path, "../") {
		path = "./" + path
	}
	if plainPath.MatchString(path) {
		return path
	}
	return strconv.Quote(path)
}
