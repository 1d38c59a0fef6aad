package objectstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The settings are read from the variables and the files that huggingface_hub reads.

const offlineVariable = "HF_HUB_OFFLINE"

func hubOffline() bool {
	return isOn(cmp.Or(os.Getenv(offlineVariable), os.Getenv("TRANSFORMERS_OFFLINE")))
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// pathSetting is the first of the variables that is set, with ~ and $NAME expanded, or else usual.
func pathSetting(usual string, variables ...string) string {
	for _, name := range variables {
		if path := os.Getenv(name); path != "" {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = filepath.Join(homeFolder(), rest)
			}
			path, _ = filepath.Abs(os.ExpandEnv(path)) // It fails only with no working folder.
			return path
		}
	}
	return usual
}

// homeFolder is, where there is none, a path under which nothing can be read or written.
func homeFolder() string { return cmp.Or(os.Getenv("HOME"), os.DevNull) }

func hubHome() string {
	caches := pathSetting(filepath.Join(homeFolder(), ".cache"), "XDG_CACHE_HOME")
	return pathSetting(filepath.Join(caches, "huggingface"), "HF_HOME")
}

func hubCacheFolder() string {
	return pathSetting(filepath.Join(hubHome(), "hub"), "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
}

func hubEndpoint() string { return cmp.Or(os.Getenv("HF_ENDPOINT"), DefaultHub) }

// hubToken reads the file each time, since a login renews it.
func hubToken() (string, error) {
	if isOn(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return checkToken(token)
	}
	token, err := FileToken(pathSetting(filepath.Join(hubHome(), "token"), "HF_TOKEN_PATH"))
	if errors.Is(err, fs.ErrNotExist) || homeFolder() == os.DevNull && err != nil {
		return "", nil
	}
	return token, err
}

// FileToken reads a token as `hf auth login` saves it.
func FileToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", refusal(fmt.Errorf("reading the Hub's token: %w", err))
	}
	return checkToken(strings.TrimSpace(string(text)))
}

func checkToken(token string) (string, error) {
	if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", refusal(errors.New("the Hub's token has spaces or other characters that no token has; copy it again"))
	}
	return token, nil
}
