package core

import (
	"slices"

	"github.com/cedar-engine/cedar-engine/core/internal/exec"
	"github.com/cedar-engine/cedar-engine/core/internal/feed"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// storedLanes is the lanes' part of a checkpoint. States is empty before they have started.
type storedLanes struct {
	Count  int          `json:"count"`
	Step   int64        `json:"step"`
	States []storedLane `json:"states,omitempty"`
}

// storedLane is an exec.LaneState, with its samples as frames.
type storedLane struct {
	ID      int               `json:"id"`
	Read    int64             `json:"read"`
	Taken   int               `json:"taken,omitempty"`
	Flushed bool              `json:"flushed,omitempty"`
	Streams map[string][]byte `json:"streams,omitempty"`
	Pending []byte            `json:"pending,omitempty"`
	Window  *feed.Window      `json:"window,omitempty"`
}

func storeLanes(at exec.Position, layout feed.Layout) *storedLanes {
	if layout.Lanes == 0 {
		return nil
	}
	stored := &storedLanes{Count: layout.Lanes, Step: at.LaneStep}
	for _, state := range at.Lanes {
		lane := storedLane{ID: state.ID, Read: state.Read, Taken: state.Taken, Flushed: state.Flushed, Streams: map[string][]byte{}, Window: state.Window}
		if len(state.Pending) > 0 {
			lane.Pending = record.Marshal(state.Pending...)
		}
		for id, samples := range state.Streams {
			lane.Streams[id] = record.Marshal(samples...)
		}
		stored.States = append(stored.States, lane)
	}
	return stored
}

func (s *storedLanes) valid() bool {
	return s == nil || (s.Count > 0 && s.Step >= 0 &&
		!slices.ContainsFunc(s.States, func(l storedLane) bool {
			return l.Read < 0 || l.Read > 1<<48 || l.Taken < 0 || !l.Window.Precedes(l.Read)
		}))
}

func (s *storedLanes) find(id int) int {
	return slices.IndexFunc(s.States, func(l storedLane) bool { return l.ID == id })
}

// restore puts the states of a rank's own lanes into a position.
func (s *storedLanes) restore(at *exec.Position, layout feed.Layout) error {
	if len(s.States) == 0 {
		return nil
	}
	at.LaneStep = s.Step
	for id, end := layout.OwnLanes(); id < end; id++ {
		i := s.find(id)
		if i < 0 {
			return usage("the checkpoint lacks lane %d of %d, which another rank ran. Load each rank's own checkpoint, "+
				"or save one that ce.gather_state(loader) has merged", id, s.Count)
		}
		state, err := s.States[i].state()
		if err != nil {
			return usage("the checkpoint is damaged: %w", err)
		}
		at.Lanes = append(at.Lanes, state)
	}
	return nil
}

func (l storedLane) state() (state exec.LaneState, err error) {
	state = exec.LaneState{ID: l.ID, Read: l.Read, Taken: l.Taken, Flushed: l.Flushed, Streams: map[string][]record.Sample{}, Window: l.Window}
	if l.Pending != nil {
		if state.Pending, err = record.Unmarshal(l.Pending); err != nil {
			return state, err
		}
	}
	for id, frame := range l.Streams {
		if state.Streams[id], err = record.Unmarshal(frame); err != nil {
			break
		}
	}
	return state, err
}

func (s *storedLanes) merge(other *storedLanes) error {
	if s == nil && other == nil {
		return nil
	}
	if s == nil || other == nil || s.Count != other.Count {
		return usage("the ranks have different numbers of lanes")
	}
	s.Step = max(s.Step, other.Step)
	for _, lane := range other.States {
		if s.find(lane.ID) < 0 {
			s.States = append(s.States, lane)
		}
	}
	slices.SortFunc(s.States, func(a, b storedLane) int { return a.ID - b.ID })
	return nil
}
