package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// requote restores a credential_process that starts and ends with a quote, as "/My Tools/keys" does. The AWS
// command line takes those for the shell's, but the SDK's parser drops them.
func requote(command string) string {
	for _, quote := range []string{`"`, `'`} {
		program, _, _ := strings.Cut(command, quote)
		if _, err := exec.LookPath(program); err == nil && strings.ContainsAny(command, " \t") {
			return "exec " + quote + command + quote
		}
	}
	return command
}

// loadRequoted is config.LoadDefaultConfig with requote. The SDK has no option for the command, which may lie at
// the far end of a chain of roles, so it is given one more file, which overrides that line.
func loadRequoted(ctx context.Context, options []func(*config.LoadOptions) error) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	var variables config.EnvConfig
	var profile config.SharedConfig
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			variables = source
		case config.SharedConfig:
			profile = source
		}
	}
	for profile.Source != nil {
		profile = *profile.Source
	}
	command := requote(profile.CredentialProcess)
	if err != nil || command == profile.CredentialProcess {
		return cfg, err
	}
	override, err := os.CreateTemp("", "cedar-aws")
	if err != nil {
		return cfg, err
	}
	defer os.Remove(override.Name())
	_, err = fmt.Fprintf(override, "[%s]\ncredential_process = %s\n", profile.Profile, command)
	if err = errors.Join(err, override.Close()); err != nil {
		return cfg, err
	}
	files := []string{cmp.Or(variables.SharedCredentialsFile, config.DefaultSharedCredentialsFilename()), override.Name()}
	return config.LoadDefaultConfig(ctx, append(slices.Clone(options), config.WithSharedCredentialsFiles(files))...)
}
