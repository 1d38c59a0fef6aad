//go:build !linux

package fair

import "errors"

func delegatedCgroup() string { return "" }

func newWatchdog() (Scheduler, error) {
	return nil, errors.New("sharing CPU and memory among tenants needs Linux")
}
