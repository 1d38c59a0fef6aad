package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/cedar-engine/cedar-engine/cmd/cedar-engine/internal/scaffold"
	"github.com/cedar-engine/cedar-engine/plugins/plugintest"
)

// pluginTestCommand is `plugin test`, whose file cannot be named after it.
type pluginTestCommand struct {
	files      plugintest.Files
	params     []string
	cases      string
	subprocess bool
}

func newPluginTestCommand() *cobra.Command {
	t := &pluginTestCommand{}
	cmd := &cobra.Command{
		Use: "test [PLUGIN [FILE...]]", Short: "Run a plugin's cases, or real files, and check its declared properties",
		Long: "Test a project, which is built first, a Wasm module or a Python script in the real host. With no FILE or\n" +
			"folder of real inputs, it runs the " + scaffold.CasesFile + " in the plugin's folder.",
		RunE: func(cmd *cobra.Command, args []string) error {
			t.files.Paths = args[min(1, len(args)):]
			return pluginRun(t.run)(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&t.cases, "cases", "", "run the cases in `FILE`")
	flags.BoolVar(&t.subprocess, "subprocess", false, "test a Go project, or a built program, as a subprocess")
	flags.StringVar(&t.files.Operator, "operator", "", "with real files: the `NAME` of the operator, if there are several")
	flags.StringArrayVar(&t.params, "param", nil, "with real files: a parameter, as `NAME=VALUE` with the value in YAML")
	flags.StringToStringVar(&t.files.Assets, "asset", nil, "with real files: an asset, as `NAME=PATH`")
	hideDefaults(cmd, "asset")
	return cmd
}

func (t *pluginTestCommand) run(cmd *cobra.Command, path string) error {
	if err := t.readFlags(); err != nil {
		return err
	}
	options := buildOptions(cmd, t.subprocess)
	plugin, err := scaffold.Find(cmd.Context(), path, options)
	if err != nil {
		return err
	}
	tester, err := plugin.Tester(cmd.Context(), options.Log)
	if err != nil {
		return err
	}
	var report *plugintest.Report
	if len(t.files.Paths) > 0 {
		report, err = tester.Files(cmd.Context(), t.files)
	} else if err = t.findCases(plugin); err == nil {
		report, err = tester.Cases(cmd.Context(), t.cases)
	}
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(cmd.OutOrStdout(), report); err != nil || report.Failed() == 0 {
		return err
	}
	return fmt.Errorf("%s failed its test", plugin.Path)
}

func (t *pluginTestCommand) readFlags() error {
	if hasFiles := len(t.files.Paths) > 0; hasFiles && t.cases != "" {
		return usagef("give either --cases or real files")
	} else if !hasFiles && (t.files.Operator != "" || len(t.params)+len(t.files.Assets) > 0) {
		return usagef("--operator, --param and --asset go with real files; cases name their own")
	}
	t.files.Params = map[string]any{}
	for _, param := range t.params {
		name, text, found := strings.Cut(param, "=")
		var value any
		if !found || yaml.Unmarshal([]byte(text), &value) != nil {
			return usagef("--param takes NAME=VALUE with the value in YAML, such as size=8 or 'mean=[1, 2]', not %q", param)
		}
		t.files.Params[name] = value
	}
	return nil
}

func (t *pluginTestCommand) findCases(plugin scaffold.Plugin) error {
	if t.cases != "" {
		return nil
	}
	t.cases = filepath.Join(filepath.Dir(plugin.Path), scaffold.CasesFile)
	if _, err := os.Stat(t.cases); err != nil {
		return usagef("there is no %s: write one, or name real files to run after the plugin", t.cases)
	}
	return nil
}
