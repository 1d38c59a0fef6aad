// Package replay adds to a sample's error the way to see it again.
package replay

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/shell"
)

// InShell adds the command that replays the sample of the pipeline at path. Other errors, and nil,
// come back as they are.
func InShell(err error, path string, flags ...string) error {
	bad, ok := errors.AsType[*engine.SampleError](err)
	if !ok || bad.Key == "" {
		return err
	}
	words := append([]string{"cedar-engine", "preview", shell.Operand(path), "--key", bad.Key, "--epoch", strconv.FormatInt(bad.Epoch, 10)}, flags...)
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	return fmt.Errorf("%w\n  replay: %s", err, strings.Join(words, " "))
}

// InPython is InShell for a pipeline that no file holds.
func InPython(err error) error {
	bad, ok := errors.AsType[*engine.SampleError](err)
	if !ok || bad.Key == "" {
		return err
	}
	return fmt.Errorf("%w\n  replay: print(pipeline.preview(key=%q, epoch=%d))", err, bad.Key, bad.Epoch)
}
