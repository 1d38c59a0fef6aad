package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/service/session"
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
	asked := session.ExplainArguments{Analyze: e.analyze, Format: "text"}
	if e.json {
		asked.Format = "json"
	} else if e.graphviz {
		asked.Format = "graphviz"
	}
	text, err := loader.Explain(cmd.Context(), asked)
	if err != nil {
		return e.withReplay(err, args[0])
	}
	if e.save != "" {
		if err := savePlan(cmd.Context(), loader, e.save); err != nil {
			return fmt.Errorf("cannot save the plan: %w", err)
		}
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimRight(text, "\n"))
	return err
}

func savePlan(ctx context.Context, loader loader, path string) error {
	plan, err := loader.SavePlan(ctx)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, plan)
}
