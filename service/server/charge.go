package server

import (
	"syscall"
	"time"
)

// mostPerByte bounds the charge, so that a tenant who has little relayed does not pay for the server's other work.
const mostPerByte = 4 * time.Nanosecond

// chargeRelaying divides the CPU time that the server has used among the processes that it has relayed for.
// The work is spread over gRPC's goroutines, so it cannot be measured for each.
func (s *Server) chargeRelaying(used time.Duration) {
	work, total := map[*process]int64{}, int64(0)
	for _, a := range s.allAccounts() {
		for _, p := range a.liveProcesses() {
			work[p] = p.TakeRelayed()
			total += work[p]
		}
	}
	perByte := min(float64(used)/float64(max(total, 1)), float64(mostPerByte))
	for p, bytes := range work {
		p.share.Charge(time.Duration(perByte * float64(bytes)))
	}
}

// ownCPU leaves out the server's children.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
