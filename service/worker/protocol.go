// Package worker carries a loader's tasks to workers on other machines, over gRPC. It has both ends: the
// loader's Pool and the Worker. What a task holds, and what to do when one fails, is the core's concern.
//
// A word in capitals is one message of JSON:
//
//	Open  pool: HELLO   worker: TERMS   the exchange of package bundle   worker: LEASE
//	Call  pool: a request, under a header with the lease's id   worker: the reply
//
// The worker keeps the document open for as long as the Open stream lasts. Each call is a stream of its own, so
// it has its own flow control and can be cancelled.
package worker

import (
	"fmt"
	"os"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/link"
)

const (
	// The service's name and the hello's first two members never change, so that any two versions can say how they differ.
	service  = "cedar.Worker"
	protocol = 1

	leaseHeader = "cedar-lease"
	maxMessage  = 1 << 30

	// TokenVariable is the environment variable that holds the token, for a worker and for its loaders.
	TokenVariable = "CEDAR_WORKER_TOKEN"
)

// ClientFromEnv reads the workers' token, and the CA that vouches for them, from the environment.
func ClientFromEnv() link.Client {
	return link.Client{Token: os.Getenv(TokenVariable), CA: os.Getenv("CEDAR_CA")}
}

// version must be the same at both ends, since another release's built-in steps may give other bytes.
type version struct {
	Protocol int    `json:"protocol"`
	Release  string `json:"release"`
}

var ownVersion = version{protocol, engine.Version}

func (v version) String() string { return fmt.Sprintf("%.40s (protocol %d)", v.Release, v.Protocol) }

type hello struct {
	version
	// Dir is the document's folder, where a worker that has it looks for the data.
	Dir string `json:"dir"`
}

type capabilities struct {
	// Programs says whether the worker runs subprocess plugins.
	Programs bool `json:"programs"`
}

type lease struct {
	ID string `json:"id"`
	// Failures says why plugins did not load.
	Failures []string `json:"failures,omitzero"`
}
