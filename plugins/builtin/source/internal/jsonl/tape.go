package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/bytedance/sonic/ast"
	"github.com/bytedance/sonic/encoder"

	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/text"
)

// maxNesting leaves a frame room for the lists that steps and a batch put around a value.
const maxNesting = 100

// kind is the JSON type of a node. The numbers are stored in indexes.
type kind uint8

const (
	null kind = iota
	boolean
	integer
	unsigned // an integer that only a uint64 holds
	huge     // an integer that nothing holds
	float
	str
	array
	object
)

// node is one value. Those inside it follow it on the tape.
type node struct {
	kind kind
	end  int32  // the index after the last node inside it
	bits uint64 // of a number or a boolean; for an array or an object, how many values it holds
	key  string // in its object
	text string // of a string or a huge integer
}

// tape is a parsed row, whose strings may point into the row's bytes. It is sonic's ast.Visitor.
type tape struct {
	nodes   []node
	open    []int32
	key     string
	patched bool
}

var onlyDigits = &ast.VisitorOptions{OnlyNumber: true}

// parse reads the whole row, whichever fields are wanted, so that the same rows always fail.
func (t *tape) parse(row []byte) error {
	err := t.parseValue(row)
	if err == nil && t.nodes[0].kind != object {
		return errors.New(`it is not a JSON object; each line must hold one, such as {"text": "..."}`)
	}
	return err
}

func (t *tape) parseValue(row []byte) error {
	if err := text.CheckUTF8(row); err != nil { // sonic would let it through
		return err
	}
	t.nodes, t.open, t.patched = t.nodes[:0], t.open[:0], false
	// Preorder stops at the value's end, so Valid is what notices text after it.
	if ok, at := encoder.Valid(row); !ok {
		patched := patchNonFinite(row)
		if t.patched, _ = encoder.Valid(patched); !t.patched {
			return syntaxError(row, at)
		}
		row = patched
	}
	if err := ast.Preorder(unsafe.String(unsafe.SliceData(row), len(row)), t, onlyDigits); errors.Is(err, errTooDeep) {
		return err
	} else if err != nil {
		return fmt.Errorf("it is not valid JSON: %w", err)
	}
	return nil
}

var errTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", maxNesting)

func syntaxError(row []byte, at int) error {
	const shown = 24
	at = max(0, min(at, len(row)))
	count := func(c byte) int { return bytes.Count(row[:at], []byte{c}) }
	if count('[')+count('{')-count(']')-count('}') > maxNesting {
		return errTooDeep
	}
	return fmt.Errorf("it is not valid JSON near %#q; each line must hold one whole object",
		strings.ToValidUTF8(string(row[max(0, at-shown):min(len(row), at+shown)]), ""))
}

func (t *tape) add(k kind, bits uint64, text string) error {
	t.nodes = append(t.nodes, node{k, int32(len(t.nodes) + 1), bits, t.key, text})
	return nil
}

func (t *tape) begin(k kind) error {
	if t.open = append(t.open, int32(len(t.nodes))); len(t.open) > maxNesting {
		return errTooDeep
	}
	return t.add(k, 0, "")
}

func (t *tape) end() error {
	last := len(t.open) - 1
	n := &t.nodes[t.open[last]]
	n.end = int32(len(t.nodes))
	for child := t.open[last] + 1; child < n.end; child = t.nodes[child].end {
		n.bits++
	}
	t.open = t.open[:last]
	return nil
}

func (t *tape) OnBool(v bool) error {
	if v {
		return t.add(boolean, 1, "")
	}
	return t.add(boolean, 0, "")
}

func (t *tape) OnNull() error                            { return t.add(null, 0, "") }
func (t *tape) OnString(v string) error                  { return t.add(str, 0, v) }
func (t *tape) OnInt64(_ int64, n json.Number) error     { return t.number(string(n)) }
func (t *tape) OnFloat64(_ float64, n json.Number) error { return t.number(string(n)) }
func (t *tape) OnObjectBegin(int) error                  { return t.begin(object) }
func (t *tape) OnObjectKey(key string) error             { t.key = key; return nil }
func (t *tape) OnObjectEnd() error                       { return t.end() }
func (t *tape) OnArrayBegin(int) error                   { return t.begin(array) }
func (t *tape) OnArrayEnd() error                        { return t.end() }
