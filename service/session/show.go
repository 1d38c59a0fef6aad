package session

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/session/internal/preview"
)

// ExplainArguments are those of the method explain.
type ExplainArguments struct {
	Analyze bool
	Format  string // text, json or graphviz
}

// Explain is the method explain.
func Explain(ctx context.Context, loader *engine.Loader, a ExplainArguments) (string, error) {
	e, err := loader.Explain(ctx, a.Analyze)
	if err != nil {
		return "", err
	}
	switch a.Format {
	case "text":
		return e.String(), nil
	case "graphviz":
		return e.Graphviz(), nil
	case "json":
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(e)
		return string(bytes.TrimSpace(text.Bytes())), err
	}
	return "", &engine.DocumentError{Err: fmt.Errorf("the format must be text, json or graphviz, not %q", a.Format)}
}

// PreviewArguments are those of the method preview.
type PreviewArguments struct {
	engine.PreviewOptions
	Sheet, SheetIfPictures bool
}

// PreviewResult is the result of preview.
type PreviewResult struct {
	Text  string `json:"text"`
	Sheet []byte `json:"sheet"` // a PNG, if one was asked for
	// Failure is the error of the first sample that a step failed on, or empty.
	Failure string `json:"failure"`
}

// Preview is the method preview. If only the sheet fails, the text is still there.
func Preview(ctx context.Context, loader *engine.Loader, a PreviewArguments) (result PreviewResult, err error) {
	traces, err := preview.Collect(ctx, loader, a.PreviewOptions)
	if err != nil {
		return result, err
	}
	if first := preview.FirstFailure(traces, a.Epoch); first != nil {
		result.Failure = first.Error()
	}
	var sheet bytes.Buffer
	if a.Sheet || a.SheetIfPictures && preview.HasPictures(traces) {
		if err = preview.WriteSheet(&sheet, traces); err != nil {
			err = fmt.Errorf("cannot write the contact sheet: %w", err)
		}
	}
	result.Text, result.Sheet = preview.Text(traces), sheet.Bytes()
	return result, err
}
