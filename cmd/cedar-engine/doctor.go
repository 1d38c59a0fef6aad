package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/doctor"
	"github.com/cedar-engine/cedar-engine/engine"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check this machine's set-up", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print the findings as a JSON list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := doctor.Examine(cmd.Context(), engine.Version)
		if *asJSON {
			return errors.Join(printJSON(cmd.OutOrStdout(), report), report.Err())
		}
		_, err := fmt.Fprint(cmd.OutOrStdout(), report)
		return errors.Join(err, report.Err())
	}
	return cmd
}
