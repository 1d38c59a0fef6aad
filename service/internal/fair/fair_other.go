//go:build !linux

package fair

import (
	"errors"
	"os"
)

func delegatedCgroup() string { return "" }

func claimCgroup(string) (*os.File, error) { return nil, errors.New("cgroups need Linux") }

func newWatchdog() (Scheduler, error) {
	return nil, errors.New("sharing CPU and memory among tenants needs Linux")
}
