package op

import (
	"maps"
	"sync"
)

// Revisions holds the commit that a run reads of each branch or tag, such as hf://datasets/ORG/NAME@main.
// The zero value is empty and ready, and it is safe for concurrent use. A nil one keeps nothing.
type Revisions struct {
	// Agree, if set, is offered each new commit, and returns the one that the other ranks read.
	Agree func(branch, commit string) string

	mu      sync.Mutex
	commits map[string]string
}

// Commit returns the commit that a branch is pinned to, or "".
func (r *Revisions) Commit(branch string) string {
	if r == nil {
		return ""
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.commits[branch]
}

// Pin ties a branch to a commit, unless it has one already, and returns the one that holds.
func (r *Revisions) Pin(branch, commit string) string {
	if r == nil {
		return commit
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commits == nil {
		r.commits = map[string]string{}
	}
	if pinned := r.commits[branch]; pinned != "" {
		return pinned
	}
	if r.Agree != nil {
		commit = r.Agree(branch, commit)
	}
	r.commits[branch] = commit
	return commit
}

// Adopt adds the commits of the branches that have none yet, and asks no other rank.
func (r *Revisions) Adopt(commits map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := map[string]string{}
	maps.Copy(all, commits)
	maps.Copy(all, r.commits)
	r.commits = all
}

// All returns a copy of the commits, by branch.
func (r *Revisions) All() map[string]string {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.commits)
}
