package core

import (
	"cmp"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// ownNotes serve the loaders that this process opens for itself.
var ownNotes op.Notes

// sourceEnv is for a loader's source. A worker's has no notes, since it serves many programs.
func (s *Setup) sourceEnv() op.Env {
	env := s.Env()
	env.Notes = cmp.Or(s.options.Notes, &ownNotes)
	return env
}
