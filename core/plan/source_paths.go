package plan

import "github.com/cedar-engine/cedar-engine/core/op"

// paths lists the `path` of the source, or of each source that it holds.
func (s Source) paths() []string {
	var paths []string
	for _, p := range s.Source.Spec.Params {
		switch {
		case p.Type == op.Sources:
			entries, _ := s.Params[p.Name].([]any)
			for _, entry := range entries {
				paths = append(paths, pathsOfEntry(entry)...)
			}
		case p.Name == "path" && (p.Type == op.Path || p.Type == op.Paths):
			paths = append(paths, asPaths(s.Params[p.Name])...)
		}
	}
	return paths
}

// pathsOfEntry takes a source as the document has it: `jsonl: a.jsonl`, or `jsonl: {path: a.jsonl}`.
func pathsOfEntry(entry any) []string {
	written, _ := entry.(map[string]any)
	for _, args := range written {
		if named, ok := args.(map[string]any); ok {
			return asPaths(named["path"])
		}
		return asPaths(args)
	}
	return nil
}

func asPaths(value any) []string {
	converted, _ := op.Param{Type: op.Paths}.Convert(value) // Opening the source reports a bad one.
	paths, _ := converted.([]string)
	return paths
}
