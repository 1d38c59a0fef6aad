// Package pipeline reads the pipeline document and checks its form. Whether its operators exist and
// their types fit is the plan's concern.
package pipeline

import (
	"errors"
	"fmt"

	"github.com/cedar-engine/cedar-engine/core/op"
)

// Version is the version of the document that this engine reads.
const Version = 1

// AnyOrder is the Op of a group whose steps the optimizer may permute.
const AnyOrder = "any_order"

// Document is a parsed pipeline.
type Document struct {
	Path    string // as given to Parse
	Dir     string // absolute; relative paths in the document start here
	Text    []byte // as given to Parse
	Seed    uint64
	Plugins []Plugin
	Source  Step
	Steps   []Step
	// MaxSkipFraction is the share of a rank's samples that may fail. At 0 the first failure ends the run.
	MaxSkipFraction float64
	// Lanes is the number of streams that steps which change counts run in, or 0 for the world size.
	Lanes  int
	Tuning Tuning
	// Pinning is not in the text. The caller sets it, for all plugins from registries.
	Pinning Pinning
	// Foreign says that the document is another user's or machine's, so that no project which it names is built.
	Foreign bool
}

// Pinning says how a reference to a registry becomes bytes.
type Pinning struct {
	// Lock is the lock file. By default it is the document's path, with the extension .lock.
	Lock string
	// Locked refuses a tag or range that the lock file lacks. Offline refuses to contact a server.
	Locked, Offline bool
}

// Step is one entry of a list of steps, or the source.
type Step struct {
	Op    string
	ID    string // unique in the document
	Field string
	// Fields has the sample's names for fields of a plugin's operator.
	Fields map[string]string
	After  []string
	// KeepsBoxes says that boxes and keypoints still fit when a plugin's step changes the image's size.
	KeepsBoxes bool
	Args       Args
	// Steps are the members of an any_order group, or those that a composite holds.
	Steps []Step
	Pos   Pos
}

// Plugin is one entry of the document's plugins. It has either a Ref or a Command.
type Plugin struct {
	Name    string
	Ref     string
	Command []string
	Pinning Pinning
	// ForkServer is no key of the document. It is the address of a process that the caller has started for Command.
	ForkServer string
	Pos        Pos
	rest       Args
}

// Settings checks the entry's further keys, which the plugin's host describes.
func (p Plugin) Settings(described []op.Param) (op.Params, error) { return p.rest.Params(described) }

// Written returns the entry's further keys as they stand, unchecked.
func (p Plugin) Written() (map[string]any, error) {
	written := map[string]any{}
	for _, e := range p.rest.entries {
		var err error
		if written[e.name], err = e.value.plain(false); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// With returns the entry with one of its further keys replaced or added.
func (p Plugin) With(name string, value any) (_ Plugin, err error) {
	p.rest, err = p.rest.With(name, value)
	return p, err
}

// Tuning overrides automatic settings. A zero or nil member stays automatic.
type Tuning struct {
	Workers     int
	Memory      int64
	CacheMemory *int64
	CacheDir    string // absolute
	CacheDisk   int64
}

// Pos is a place in a document. Lines and columns count from 1, and are 0 where not known.
type Pos struct {
	File         string
	Line, Column int
}

// Error is a fault of the pipeline or of how it was opened, as opposed to one met while running.
type Error struct {
	Pos
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.File == "" && e.Line == 0:
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d:%d: %v", e.File, e.Line, e.Column, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Errorf makes an Error at p.
func (p Pos) Errorf(format string, args ...any) error { return &Error{p, fmt.Errorf(format, args...)} }

// Wrap places an error that concerns this step: at the parameter at fault if it names one. An error
// that already has a place keeps it.
func (s Step) Wrap(err error) error {
	if _, placed := errors.AsType[*Error](err); placed {
		return err
	}
	return s.Args.posOf(err, s.Pos).Errorf("%s: %w", s.ID, err)
}
