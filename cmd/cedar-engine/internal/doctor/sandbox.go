package doctor

import (
	"context"
	"fmt"

	"github.com/cedar-engine/cedar-engine/service/confine"
)

func sandbox(context.Context) Finding { return describeSandbox(confine.Probe()) }

func describeSandbox(s confine.Support) Finding {
	if err := s.Check(false); err != nil {
		return Finding{"sandbox", Absent, "`serve` cannot confine tenants: " + err.Error(), "run it on a Linux kernel with Landlock and seccomp"}
	}
	detail := fmt.Sprintf("Landlock version %d and seccomp, for `serve`", s.ABI)
	if err := s.Check(true); err != nil {
		detail += "; " + err.Error()
	}
	return Finding{Name: "sandbox", Status: OK, Detail: detail}
}
