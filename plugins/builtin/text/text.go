// Package text holds the operators that turn text and conversations into token ids, and those into embeddings.
package text

import (
	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/record"
)

// Provider returns the operators. Each reads a file once, however often its steps are bound.
func Provider() op.Provider {
	return op.Provider{Operators: []op.Operator{tokenize(), chatOperator(), embed()}}
}

const tokensField = "tokens"

func checkOutput(field string) error {
	if field == "" || field == record.KeyField {
		return op.BadParam("output", "needs a field of its own, not %q", field)
	}
	return nil
}
