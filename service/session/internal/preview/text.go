// Package preview shows what samples look like after each step, as text or as a contact sheet.
package preview

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core"
	"github.com/cedar-engine/cedar-engine/core/record"
	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/element"
)

// How much of a value is shown.
const (
	maxElements = 8
	maxRunes    = 120
	maxSamples  = 8 // of those that one sample turns into
)

// Text lists each sample's fields after the source, and after each step those that it changed.
func Text(traces []engine.Trace) string {
	var out strings.Builder
	for i, trace := range traces {
		if i > 0 {
			out.WriteString("\n")
		}
		out.WriteString(printable(trace.Key) + "\n")
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		var before []record.Sample
		for _, step := range trace.Steps {
			id := printable(step.ID)
			for _, line := range changes(before, step) {
				fmt.Fprintf(table, "  %s\t%s\n", id, line)
				id = ""
			}
			before = step.Samples
		}
		table.Flush()
	}
	return out.String()
}

func changes(before []record.Sample, step core.TraceStep) []string {
	after := step.Samples
	switch {
	case step.Err != nil:
		return strings.Split("failed: "+strings.ReplaceAll(step.Err.Error(), "\t", " "), "\n")
	case len(after) == 0:
		return []string{"dropped"}
	}
	var lines []string
	for i, sample := range after[:min(len(after), maxSamples)] {
		var old record.Sample
		if len(before) == len(after) {
			old = before[i]
		}
		prefix := ""
		if len(after) > 1 {
			prefix = fmt.Sprintf("[%d] ", i)
		}
		for _, line := range append(fieldChanges(old, sample), lossLines(old, sample, step.Spell)...) {
			lines = append(lines, prefix+line)
		}
	}
	if len(after) > maxSamples {
		lines = append(lines, fmt.Sprintf("and %d more samples", len(after)-maxSamples))
	}
	if len(lines) == 0 {
		return []string{"unchanged"}
	}
	return lines
}

func fieldChanges(old, sample record.Sample) []string {
	var lines []string
	for _, f := range sample.Fields {
		if was := old.Get(f.Name); was == nil || !was.Equal(f.Value) {
			lines = append(lines, printable(f.Name)+": "+describe(f.Value))
		}
	}
	for _, f := range old.Fields {
		if sample.Get(f.Name) == nil {
			lines = append(lines, printable(f.Name)+": removed")
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(v record.Value) string {
	switch v.Kind {
	case record.Tensor:
		return v.Type().String() + " " + describeElements(v)
	case record.Bytes:
		return humanize.Comma(int64(len(v.Data))) + " bytes"
	case record.String:
		if text := []rune(string(v.Data)); len(text) > maxRunes {
			return fmt.Sprintf("%q... (%s characters)", string(text[:maxRunes]), humanize.Comma(int64(len(text))))
		}
		return strconv.Quote(string(v.Data))
	case record.List:
		if len(v.Items) == 0 {
			return "empty list"
		}
		return fmt.Sprintf("list of %d, first %s", len(v.Items), describe(v.Items[0]))
	case record.Struct:
		return describeMembers(v)
	}
	return "null"
}

func describeMembers(v record.Value) string {
	var texts []string
	for name, member := range v.Members() {
		if len(texts) == maxElements {
			texts = append(texts, "...")
			break
		}
		texts = append(texts, printable(name)+": "+describe(*member))
	}
	return "{" + strings.Join(texts, ", ") + "}"
}

func describeElements(v record.Value) string {
	count := v.Shape.Len()
	if v.Shape.Rank() == 0 {
		return elementText(v, 0)
	}
	if count > maxElements && v.Role != record.Tokens {
		low, high, sum := math.Inf(1), math.Inf(-1), 0.0
		for i := range count {
			x := element.Float(v, i)
			low, high, sum = min(low, x), max(high, x), sum+x
		}
		return fmt.Sprintf("from %.5g to %.5g, mean %.4g", low, high, sum/float64(count))
	}
	var texts []string
	for i := range min(count, 2*maxElements) {
		texts = append(texts, elementText(v, i))
	}
	if count > len(texts) {
		texts = append(texts, "...")
	}
	return "[" + strings.Join(texts, " ") + "]"
}

func elementText(v record.Value, i int) string {
	switch x := element.Exact(v, i).(type) {
	case float32, float64:
		return fmt.Sprintf("%.6g", x)
	default:
		return fmt.Sprint(x)
	}
}

// printable keeps a name from moving the cursor or breaking the table.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
