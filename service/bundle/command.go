package bundle

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// command gathers a command's program: its first word if that is the user's own file, and otherwise the first
// argument that names a file, such as a script or pickled callables. Other arguments are part of the plugin's
// identity, so they cannot be changed to other paths.
func (g *gatherer) command(command []string, found *Plugin) error {
	found.Command = command
	for at, word := range command {
		path := g.regular(word)
		if path == "" || at == 0 && !g.isOwnProgram(word) {
			continue
		}
		found.At = at
		for _, name := range withImports(filepath.Dir(path), filepath.Base(path)) {
			file, err := g.add(filepath.Join(filepath.Dir(path), name), filepath.ToSlash(name))
			if err != nil {
				return err
			}
			found.Program = append(found.Program, file)
		}
		break
	}
	return nil
}

// isOwnProgram tells a plugin's executable from an interpreter, which the other side must have itself.
func (g *gatherer) isOwnProgram(word string) bool {
	if isPython(word) || !strings.Contains(word, "/") {
		return false
	}
	return !filepath.IsAbs(word) || !slices.Contains(filepath.SplitList(os.Getenv("PATH")), filepath.Dir(word))
}

var (
	pythonName   = regexp.MustCompile(`^python[0-9.]*t?$`)
	pythonImport = regexp.MustCompile(`(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))`)
)

func isPython(program string) bool { return pythonName.MatchString(filepath.Base(program)) }

// interpreter picks this machine's Python for a command that names another's.
func interpreter(program string) string {
	if !isPython(program) {
		return program
	}
	if _, err := exec.LookPath(program); err != nil {
		program = "python3"
	}
	return cmp.Or(os.Getenv("CEDAR_PYTHON"), program)
}

// withImports lists a program and, if it is a Python script, the modules and packages beside it that it imports.
func withImports(dir, program string) []string {
	names := []string{program}
	for i := 0; i < len(names) && len(names) <= maxFiles && filepath.Ext(program) == ".py"; i++ {
		source, _ := os.ReadFile(filepath.Join(dir, names[i])) // Hashing it reports a failure.
		for _, match := range pythonImport.FindAllSubmatch(source, -1) {
			for clause := range strings.SplitSeq(string(match[1])+string(match[2]), ",") {
				module, _, _ := strings.Cut(strings.TrimSpace(clause), " ")
				module, _, _ = strings.Cut(module, ".")
				for _, name := range moduleFiles(dir, module) {
					if !slices.Contains(names, name) {
						names = append(names, name)
					}
				}
			}
		}
	}
	return names
}

func moduleFiles(dir, module string) (names []string) {
	if isRegular(filepath.Join(dir, module+".py")) {
		return []string{module + ".py"}
	}
	_ = fs.WalkDir(os.DirFS(dir), module, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".py" && isRegular(filepath.Join(dir, name)) {
			names = append(names, name)
		}
		return err // A module that is not here is a library.
	})
	return names
}
