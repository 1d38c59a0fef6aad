package core

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/cedar-engine/cedar-engine/core/internal/optimize"
)

const savedPlanVersion = 1

// savedPlan holds the optimizer's choices. The steps themselves come from the document.
type savedPlan struct {
	Format     string         `json:"format"`
	Version    int            `json:"version"`
	Steps      []stepIdentity `json:"steps"`
	Order      []string       `json:"any_order,omitempty"`
	Fuse       bool           `json:"fuse"`
	CacheAfter string         `json:"cache_after,omitempty"`
}

// SavePlan returns the optimizer's choices, as JSON for Options.Plan.
func (l *Loader) SavePlan() ([]byte, error) {
	ctx, leave, err := l.enter(context.Background())
	if err != nil {
		return nil, err
	}
	defer leave()
	chosen, _, err := l.measuredPlan(ctx, false)
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(savedPlan{
		Format: "plan", Version: savedPlanVersion, Steps: l.steps(),
		Order: optimize.GroupOrder(l.ordered.Plan), Fuse: chosen.Plan.Fuse, CacheAfter: chosen.Plan.CacheAfter,
	}, "", "  ")
}

func (l *Loader) pinSavedPlan() error {
	data := l.setup.options.Plan
	if data == nil {
		return nil
	}
	var saved savedPlan
	if err := decodeStored(data, "plan", savedPlanVersion, &saved); err != nil {
		return err
	}
	if differences := compareSteps(saved.Steps, l.steps()); len(differences) > 0 {
		return usage("the saved plan is for another pipeline: %s. Save it again with `explain --save`", strings.Join(differences, "; "))
	}
	ordered, err := l.reorder(l.layout, optimize.PinAnyOrder{Order: saved.Order, By: "the saved plan"})
	if err != nil {
		return usage("%w", err)
	}
	l.saved, l.ordered = &saved, &ordered
	return nil
}

// decodeStored reads a JSON file of one of the engine's formats.
func decodeStored(data []byte, format string, version int, into any) error {
	var head struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if err := json.Unmarshal(data, &head); err != nil || head.Format != format {
		return usage("this is not a %s of cedar-engine, or it is damaged", format)
	}
	if head.Version != version {
		return usage("the %s has version %d, and this engine reads version %d; use a newer engine", format, head.Version, version)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return usage("the %s is damaged: %w", format, err)
	}
	return nil
}
