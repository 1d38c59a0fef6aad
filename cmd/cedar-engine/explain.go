package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
)

type explainCommand struct {
	*openFlags
	analyze, json, graphviz bool
	save                    string
}

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "explain PIPELINE", Short: "Print the plan that the optimizer picks, and why", Args: onePipeline}
	e, flags := &explainCommand{openFlags: newOpenFlags(cmd).withLayout()}, cmd.Flags()
	flags.BoolVar(&e.analyze, "analyze", false, "run the plan briefly, and add measured costs")
	flags.BoolVar(&e.json, "json", false, "print JSON")
	flags.BoolVar(&e.graphviz, "graphviz", false, "print a graph for Graphviz's dot")
	flags.StringVar(&e.save, "save", "", "write the plan to `FILE`, for run --plan")
	cmd.MarkFlagsMutuallyExclusive("json", "graphviz")
	cmd.RunE = e.run
	return cmd
}

func (e *explainCommand) run(cmd *cobra.Command, args []string) error {
	loader, err := e.open(args[0], cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer loader.Close()
	explanation, err := loader.Explain(cmd.Context(), e.analyze)
	if err != nil {
		return e.withReplay(err, args[0])
	}
	if e.save != "" {
		if err := savePlan(loader, e.save); err != nil {
			return fmt.Errorf("cannot save the plan: %w", err)
		}
	}
	if e.json {
		return printJSON(cmd.OutOrStdout(), explanation)
	}
	text := explanation.String()
	if e.graphviz {
		text = explanation.Graphviz()
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimRight(text, "\n"))
	return err
}

func savePlan(loader *engine.Loader, path string) error {
	plan, err := loader.SavePlan()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, plan)
}
