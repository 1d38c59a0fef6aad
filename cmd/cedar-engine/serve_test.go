package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestServeSaysThatItIgnoresAFileInItsFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	warns := func(token string) bool {
		var out strings.Builder
		cmd := &cobra.Command{}
		cmd.SetOut(&out)
		announce(cmd, "127.0.0.1:7070", token, false, false)
		return strings.Contains(out.String(), "--config "+defaultServerFile)
	}
	if warns("token") {
		t.Error("it spoke of a file that does not exist")
	}
	if err := os.WriteFile(defaultServerFile, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if !warns("token") || warns("") {
		t.Error("it must speak of the file when it serves the folder, and only then")
	}
}

func TestServeTrimsItsTokenAsClientsDo(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("CEDAR_CACHE_DIR", t.TempDir())
	t.Setenv("CEDAR_TOKEN", "secret\r\n")
	if _, token, err := serverConfig(""); token != "secret" || err != nil {
		t.Errorf("got the token %q and the error %v", token, err)
	}
}
