package fair

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func write(dir, name, value string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0o644)
}

// read gives "" for a file that is gone, as those of a process or cgroup may be at any moment.
func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

// number finds the value in lines of the form "key value", or gives 0.
func number(text, key string) int64 {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, key) {
			continue
		}
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			n, _ := strconv.ParseInt(fields[1], 10, 64)
			return n
		}
	}
	return 0
}
