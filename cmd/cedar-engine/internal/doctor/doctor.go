// Package doctor checks that this machine can run pipelines and build plugins.
package doctor

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"
)

// Status is the outcome of a check.
type Status string

// The outcomes. Only Failed means that pipelines cannot run.
const (
	OK      Status = "ok"
	Warning Status = "warning" // they run, but slowly
	Absent  Status = "absent"  // a tool that only some users need
	Failed  Status = "failed"
)

// Finding is the result of one check.
type Finding struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitzero"`
}

// Report is all findings, in a fixed order.
type Report []Finding

// Examine runs all checks.
func Examine(ctx context.Context, version string) Report {
	checks := []func(context.Context) Finding{
		func(context.Context) Finding { return build(version) },
		jpegDecoder, videoDecoder, vectorUnit, sharedMemory, stateFolder, smallPipeline, sandbox,
		python.check, rust.check, node.check, golang.check,
	}
	report := make(Report, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { report[i] = check(ctx) })
	}
	running.Wait()
	return report
}

// Err names the checks that failed, or is nil.
func (r Report) Err() error {
	var failed []string
	for _, f := range r {
		if f.Status == Failed {
			failed = append(failed, f.Name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("these checks failed: %s", strings.Join(failed, ", "))
}

func (r Report) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, f := range r {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Status, f.Name, strings.Join(strings.Fields(f.Detail), " "))
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", f.Fix)
		}
	}
	table.Flush()
	return out.String()
}
