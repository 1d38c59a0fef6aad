// Package sequence holds the stream steps that prepare sequences of varying length for batches.
package sequence

import "github.com/cedar-engine/cedar-engine/core/op"

// Provider returns the operators.
func Provider() op.Provider { return op.Provider{Operators: []op.Operator{bucket(), pack()}} }
