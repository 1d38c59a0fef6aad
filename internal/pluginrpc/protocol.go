// Package pluginrpc holds what the engine and a subprocess plugin written in Go must agree on: the
// messages and the shared memory of docs/reference/subprocess-protocol.md. Each Go project has a copy.
package pluginrpc

import (
	"encoding/json"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Version is the protocol's version, which a plugin gives in its handshake.
const Version = 1

// The engine sets this environment variable, so that a plugin can tell when it was run by hand.
const (
	CookieKey   = "CEDAR_PLUGIN"
	CookieValue = "cedar-engine"
)

// MemoryFD is the file descriptor under which a plugin inherits the shared memory.
const MemoryFD = 3

// IndexField holds, in a request to a source, the position of the sample to read.
const IndexField = "index"

// A request to a source that gives columns is one sample, with the rows to read and the names of their fields.
const (
	IndexesField = "indexes"
	FieldsField  = "fields"
)

// Request has exactly one member set.
type Request struct {
	Describe *Describe `json:"describe,omitzero"`
	Setup    *Setup    `json:"setup,omitzero"`
	Run      *Run      `json:"run,omitzero"`
	List     *List     `json:"list,omitzero"`
	Next     *Next     `json:"next,omitzero"`
}

// Describe asks for the plugin's Description. It is a process's first request.
type Describe struct {
	// Assets gives the path of each file that the pipeline document names for the plugin.
	Assets map[string]string `json:"assets"`
}

// Setup prepares a step, or opens a source, under a number that later requests use.
type Setup struct {
	Step     int             `json:"step"`
	Operator string          `json:"operator"`
	Salt     uint64          `json:"salt,string"`
	Params   json.RawMessage `json:"params"`
	Field    string          `json:"field"`
	Batched  bool            `json:"batched"`
	// Fields has the sample's name for each field that the step renames. Field repeats that of the first one read.
	Fields map[string]string `json:"fields,omitempty"`
	// Members tells a step that takes whole samples which paths exist, since one sample may lack some.
	Members map[string]record.Member `json:"members,omitempty"`
}

// Run applies steps, in order, to each sample of the frame at the start of the shared memory.
type Run struct {
	Steps []int `json:"steps"`
	// Size is that of the request's frame. The reply goes after it.
	Size int `json:"size"`
	// Reply names the fields to send back. It is nil for all of them.
	Reply []string `json:"reply"`
}

// List asks a source for some fields of all its samples. The reply's frame has one sample, whose fields
// are the lists, or none if the source would have to make each sample.
type List struct {
	Step   int      `json:"step"`
	Fields []string `json:"fields"`
}

// Next asks one of a stream's iterators for samples, until there are Rows of them or they take Bytes.
type Next struct {
	Step     int   `json:"step"`
	Iterator int64 `json:"iterator"`
	// Start opens the iterator, in its first request.
	Start *Start `json:"start,omitzero"`
	Rows  int    `json:"rows"`
	Bytes int    `json:"bytes"`
	// Drop lists other iterators, which will get no more requests.
	Drop []int64 `json:"drop,omitzero"`
}

// Start says what an iterator reads. The same Start must give the same samples.
type Start struct {
	Shard int   `json:"shard"`
	Pass  int64 `json:"pass"`
	// Seed is that of the pass, and the same for all shards and ranks.
	Seed      uint64 `json:"seed,string"`
	Rank      int    `json:"rank"`
	WorldSize int    `json:"world_size"`
	// State, if set, is that of an earlier Response, to go on from.
	State string `json:"state,omitzero"`
}

// Response answers one Request.
type Response struct {
	// Error refuses the whole request.
	Error       string       `json:"error,omitzero"`
	Description *Description `json:"description,omitzero"`
	Dataset     *Dataset     `json:"dataset,omitzero"`

	// Table is the offset of the reply's table, and End the offset after all that the reply uses.
	Table    int       `json:"table,omitzero"`
	End      int       `json:"end,omitzero"`
	Failures []Failure `json:"failures,omitzero"`

	// Ended, State and Raised answer Next. Raised is a fault that has ended the iterator.
	Ended  bool     `json:"ended,omitzero"`
	State  string   `json:"state,omitzero"`
	Raised *Failure `json:"raised,omitzero"`
}

// Description lists what a plugin offers.
type Description struct {
	Operators []Operator `json:"operators"`
}

// Operator is an operator or a source.
type Operator struct {
	op.Spec
	// Code changes whenever the operator's behaviour does, and is the same in every process.
	Code      string `json:"code,omitzero"`
	Libraries string `json:"libraries,omitzero"`
	// Dataset, for a source with no parameters, saves waiting for one process to set it up before
	// the others start.
	Dataset *Dataset `json:"dataset,omitzero"`
}

// Dataset answers the Setup of a source.
type Dataset struct {
	Len     int64    `json:"len"`
	Classes []string `json:"classes,omitzero"`
	// Columns says that the source gives many rows at once, as columns, and that its code covers their content.
	Columns bool `json:"columns,omitzero"`
	// Lists says that the source answers List.
	Lists bool `json:"lists,omitzero"`
	// Stream is set if the source has no index and answers Next. Len is then an estimate, or 0.
	Stream *Stream `json:"stream,omitzero"`
}

// Stream describes a source that can only be iterated over.
type Stream struct {
	Shards int `json:"shards"`
	// PerRank says that the shards hold only this rank's samples.
	PerRank bool `json:"per_rank,omitzero"`
	// HasState says that its iterators usually give a State.
	HasState bool `json:"has_state,omitzero"`
	// Advice tells the user how to get more shards.
	Advice string `json:"advice,omitzero"`
	// Unshareable, if set, is why ranks would not see the same samples in a shard.
	Unshareable string `json:"unshareable,omitzero"`
}

// Failure is the fault of one sample.
type Failure struct {
	Index int `json:"index"`
	// Step is a position in the request's Steps.
	Step  int    `json:"step"`
	Error string `json:"error"`
	// Transient means that the same sample might not fail again.
	Transient bool `json:"transient,omitzero"`
}
