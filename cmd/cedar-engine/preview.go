package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/engine"
	"github.com/cedar-engine/cedar-engine/service/session"
)

type previewCommand struct {
	*openFlags
	engine.PreviewOptions
	out  string
	text bool
}

func newPreviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "preview PIPELINE", Short: "Show samples after each step", Args: onePipeline,
		Long: "Describe samples after each step. Where they hold images, also write a PNG contact sheet.",
	}
	p, flags := &previewCommand{openFlags: newOpenFlags(cmd)}, cmd.Flags()
	flags.StringVar(&p.Key, "key", "", "show only the sample with this `KEY`")
	flags.Int64Var(&p.Epoch, "epoch", 0, "draw random numbers as in epoch `N`")
	flags.IntVar(&p.Count, "count", 4, "show the epoch's first `N` samples")
	flags.StringVar(&p.out, "out", "preview.png", "write the contact sheet to `FILE`")
	flags.BoolVar(&p.text, "text", false, "write no contact sheet")
	cmd.MarkFlagsMutuallyExclusive("out", "text")
	cmd.RunE = p.run
	return cmd
}

func (p *previewCommand) run(cmd *cobra.Command, args []string) error {
	loader, err := p.open(args[0], cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer loader.Close()
	result, err := loader.Preview(cmd.Context(), session.PreviewArguments{
		PreviewOptions: p.PreviewOptions, Sheet: cmd.Flags().Changed("out"), SheetIfPictures: !p.text,
	})
	if _, printErr := fmt.Fprint(cmd.OutOrStdout(), result.Text); err != nil || printErr != nil {
		return errors.Join(err, printErr)
	}
	if len(result.Sheet) > 0 {
		if err := os.WriteFile(p.out, result.Sheet, 0o666); err != nil {
			return fmt.Errorf("cannot write the contact sheet; use --out or --text: %w", err)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote the contact sheet %s\n", p.out)
	}
	if result.Failure != "" {
		return errors.New(result.Failure)
	}
	return nil
}
