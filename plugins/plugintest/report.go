package plugintest

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Report is the findings of a test.
type Report struct {
	Results []Result
	Costs   []Cost
	// Notes says what was left out or could not be checked.
	Notes []string
	// Files has the paths of the inputs and assets that the cases name.
	Files []string
}

// Result is the verdict on one case or one property. Err is nil if it holds.
type Result struct {
	Operator, Name string
	Err            error
}

func (r *Report) add(operator, name string, err error) {
	r.Results = append(r.Results, Result{operator, name, err})
}

// Failed is the number of results that are errors.
func (r *Report) Failed() int {
	n := 0
	for _, result := range r.Results {
		if result.Err != nil {
			n++
		}
	}
	return n
}

// String gives a line for each result, with the cause under each failure.
func (r *Report) String() string {
	const indent = "\n        "
	var out strings.Builder
	for _, result := range r.Results {
		if result.Err == nil {
			fmt.Fprintf(&out, "ok    %s: %s\n", result.Operator, result.Name)
			continue
		}
		cause := strings.ReplaceAll(strings.TrimSpace(result.Err.Error()), "\n", indent)
		fmt.Fprintf(&out, "FAIL  %s: %s%s%s\n", result.Operator, result.Name, indent, cause)
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "note  %s\n", note)
	}
	for _, c := range r.Costs {
		fmt.Fprintf(&out, "cost  %s: %.2f µs per sample of %s\n", c.Operator, c.Time.Seconds()*1e6, humanize.IBytes(uint64(c.Bytes)))
	}
	fmt.Fprintf(&out, "%d passed, %d failed\n", len(r.Results)-r.Failed(), r.Failed())
	return out.String()
}
