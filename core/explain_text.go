package core

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/cedar-engine/cedar-engine/core/op"
)

const explainWidth = 100

// String gives the verdict, the chosen plan as a table, and each rule's reason, in at most 100 columns.
func (e *Explanation) String() string {
	var b strings.Builder
	speed, workers := humanize.Comma(int64(e.SamplesPerSecond+0.5)), fmt.Sprint(e.Workers, " workers")
	if e.Workers == 1 {
		workers = "1 worker"
	}
	verdict := fmt.Sprintf("About %s samples/s on %s, before fusion and caching.", speed, workers)
	if e.Analyzed {
		verdict = fmt.Sprintf("%s samples/s on %s, without the cache.", speed, workers)
	}
	wrap(&b, "", fmt.Sprintf("%s Bottleneck: %s, %.0f%% of CPU.", verdict, e.Bottleneck, 100*e.BottleneckShare))
	b.WriteString("\n")
	e.table(&b)
	b.WriteString("\n")
	wrap(&b, "Written:  ", strings.Join(e.Written, ", "))
	for _, applied := range []bool{true, false} {
		heading := map[bool]string{true: "Applied:  ", false: "Declined: "}[applied]
		for _, d := range e.Rules {
			if d.Applied == applied {
				wrap(&b, heading, d.Rule+": "+d.Reason)
				heading = strings.Repeat(" ", len(heading))
			}
		}
	}
	samples := humanize.Comma(e.Samples) + " samples"
	if e.Shards > 0 && e.Samples == 0 {
		samples = "a stream of unknown length, shards: " + humanize.Comma(int64(e.Shards))
	} else if e.Shards > 0 {
		samples = fmt.Sprintf("about %s in %s streamed shards", samples, humanize.Comma(int64(e.Shards)))
	}
	wrap(&b, "Settings: ", fmt.Sprintf("%s, a memory budget of %s, %s", workers, humanize.IBytes(uint64(e.MemoryBudget)), samples))
	for _, hint := range e.Hints {
		wrap(&b, "Hint:     ", hint)
	}
	return b.String()
}

func (e *Explanation) table(b *strings.Builder) {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		if !e.Analyzed {
			cells = cells[:len(cells)-1]
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // A strings.Builder takes every write.
	}
	times := func(nanos float64) string {
		if nanos == 0 {
			return ""
		}
		return fmt.Sprintf("%10s", micros(nanos))
	}
	row("stage", "step", "runs in", "output", " estimated", "  measured")
	for i, s := range e.Steps {
		name := s.ID
		if s.Remote && (i == 0 || !e.Steps[i-1].Remote) {
			row("", e.cacheIndent(i-1)+"(to remote workers)", "", "", "", "")
		}
		if s.Note != "" {
			name += " (" + s.Note + ")"
		}
		row(fmt.Sprint(s.Stage), e.bracket(i)+clip(name, 34), s.RunsIn, clip(s.Output, 17), times(s.Estimated), times(s.Measured))
		if e.cachesAfter(i) {
			row("", e.cacheIndent(i)+"(cache)", "", "", "", "")
		}
		if s.Remote && (i+1 == len(e.Steps) || !e.Steps[i+1].Remote) {
			row("", e.cacheIndent(i)+"(from remote workers)", "", "", "", "")
		}
	}
	_ = w.Flush() // As above.
	for line := range strings.Lines(table.String()) {
		b.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

func (e *Explanation) cachesAfter(i int) bool {
	return e.Steps[i].ID == e.CacheAfter || (i == 0 && e.CacheAfter == op.SourceStep)
}

func (e *Explanation) fused(i, j int) bool {
	return min(i, j) >= 0 && max(i, j) < len(e.Steps) && e.Steps[i].Kernel > 0 && e.Steps[i].Kernel == e.Steps[j].Kernel
}

// bracket joins the rows of one fused kernel.
func (e *Explanation) bracket(i int) string {
	switch above, below := e.fused(i-1, i), e.fused(i, i+1); {
	case above && below:
		return "│ "
	case above:
		return "└ "
	case below:
		return "┌ "
	}
	return ""
}

func (e *Explanation) cacheIndent(i int) string {
	if e.fused(i, i+1) {
		return "│ "
	}
	return ""
}

func clip(s string, width int) string {
	if runes := []rune(s); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return s
}

func wrap(b *strings.Builder, heading, text string) {
	line, indent := heading, strings.Repeat(" ", len(heading))
	if heading != "" {
		indent += "  "
	}
	for i, word := range strings.Fields(text) {
		if word = clip(word, explainWidth-len(indent)); i > 0 && utf8.RuneCountInString(line+word) >= explainWidth {
			b.WriteString(line + "\n")
			line = indent
		} else if i > 0 {
			line += " "
		}
		line += word
	}
	b.WriteString(line + "\n")
}

// Graphviz draws the written and the chosen plan side by side, in the DOT language.
func (e *Explanation) Graphviz() string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var b strings.Builder
	b.WriteString("digraph plan {\n  node [shape=box];\n  subgraph cluster_written {\n    label=\"written\";\n")
	for i, id := range e.Written {
		fmt.Fprintf(&b, "    w%d [label=\"%s\"];\n", i, quote(id))
		if i > 0 {
			fmt.Fprintf(&b, "    w%d -> w%d;\n", i-1, i)
		}
	}
	b.WriteString("  }\n  subgraph cluster_chosen {\n    label=\"chosen\";\n")
	for i, s := range e.Steps {
		lines := []string{s.ID, s.Note, s.RunsIn, s.Output}
		if s.Estimated > 0 {
			lines = append(lines, micros(s.Estimated))
		}
		label := strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
		node := fmt.Sprintf("c%d [label=\"%s\"];", i, quote(label))
		if e.bracket(i) != "" {
			node = fmt.Sprintf("subgraph cluster_kernel%d { label=\"fused\"; %s }", s.Kernel, node)
		}
		fmt.Fprintf(&b, "    %s\n", node)
		if i > 0 {
			fmt.Fprintf(&b, "    c%d -> c%d;\n", i-1, i)
		}
		if e.cachesAfter(i) {
			fmt.Fprintf(&b, "    cache [shape=cylinder];\n    c%d -> cache [dir=both, style=dashed];\n", i)
		}
	}
	b.WriteString("  }\n}\n")
	return b.String()
}
