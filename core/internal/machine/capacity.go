package machine

import (
	"io/fs"
	"os"
	"strings"
)

// Capacity is the most memory that one more piece of work could get, or 0 if the system does not say.
func Capacity() int64 { return capacity(os.DirFS("/")) }

func capacity(root fs.FS) int64 {
	total, ok := keyed(root, "proc/meminfo", "MemTotal:")
	if !ok {
		return 0
	}
	swap, _ := keyed(root, "proc/meminfo", "SwapFree:")
	// Others may have filled the machine only for the moment.
	const leastShare, least = 4, 256 << 20
	r := detect(root, 1)
	if r.limit == 0 || r.limit > total<<10 {
		r.limit, r.Memory = total<<10, r.Memory+swap<<10
	}
	most := max(r.Memory, r.limit/leastShare)
	for line := range strings.Lines(text(root, "proc/self/limits")) {
		rest, found := strings.CutPrefix(line, "Max address space")
		soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if limit, limited := number(soft); found && limited {
			mapped, _ := keyed(root, "proc/self/status", "VmSize:")
			most = min(most, max(limit-mapped<<10, least))
		}
	}
	return most
}
