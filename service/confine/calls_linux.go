//go:build amd64 || arm64

package confine

import (
	"os"

	"golang.org/x/sys/unix"
)

// harmless calls act on the process itself, on descriptors that it has, or on paths that Landlock checks.
// Those that change a file's mode, owner, times or attributes, or that watch it, are missing on purpose:
// Landlock does not see them.
var harmless = []uint32{
	// Memory.
	unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_MSYNC,
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMBARRIER,
	// Threads, signals and time.
	unix.SYS_FUTEX, unix.SYS_SET_ROBUST_LIST, unix.SYS_SET_TID_ADDRESS, unix.SYS_RSEQ, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY,
	unix.SYS_GETCPU, unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_EXECVE, unix.SYS_RESTART_SYSCALL,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_RT_SIGSUSPEND, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SIGALTSTACK,
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_NANOSLEEP, unix.SYS_GETTIMEOFDAY,
	unix.SYS_GETITIMER, unix.SYS_SETITIMER,
	// Facts about itself.
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
	unix.SYS_GETRESUID, unix.SYS_GETRESGID, unix.SYS_GETGROUPS, unix.SYS_GETRUSAGE, unix.SYS_TIMES, unix.SYS_GETRLIMIT, unix.SYS_CAPGET,
	unix.SYS_UNAME, unix.SYS_SYSINFO, unix.SYS_GETRANDOM,
	unix.SYS_SCHED_GETPARAM, unix.SYS_SCHED_GETSCHEDULER, unix.SYS_SCHED_GET_PRIORITY_MIN, unix.SYS_SCHED_GET_PRIORITY_MAX,
	// Descriptors.
	unix.SYS_READ, unix.SYS_READV, unix.SYS_PREAD64, unix.SYS_PREADV, unix.SYS_PREADV2,
	unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_PWRITE64, unix.SYS_PWRITEV, unix.SYS_PWRITEV2,
	unix.SYS_LSEEK, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE, unix.SYS_FADVISE64, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_FLOCK,
	unix.SYS_CLOSE, unix.SYS_CLOSE_RANGE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2, unix.SYS_EVENTFD2,
	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_PPOLL, unix.SYS_PSELECT6,
	unix.SYS_TIMERFD_CREATE, unix.SYS_TIMERFD_SETTIME,
	unix.SYS_SENDMSG, unix.SYS_SENDTO, unix.SYS_RECVMSG, unix.SYS_RECVFROM, unix.SYS_SHUTDOWN,
	unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME,
	// Paths.
	unix.SYS_OPENAT, unix.SYS_GETDENTS64, unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_STATFS, unix.SYS_FSTATFS,
	unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_UMASK,
	unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT,
}

// forPrograms lack setsid, by which a process would get a scheduler's share of its own. They lack
// connect too, which only the newest Landlock could keep from the machine's other sockets.
var forPrograms = []uint32{
	unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_SETPGID, unix.SYS_GETPGID, unix.SYS_KILL, unix.SYS_TGKILL,
	unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_ACCEPT, unix.SYS_ACCEPT4,
}

const (
	// cloneEscapes would make a namespace, or a process whose parent is the server.
	cloneEscapes = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWUSER |
		unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_PARENT
	socketType = 0xf // the bits of a socket's type, without its flags

	ioctlNonBlock, ioctlInherit, ioctlCloseOnExec = 0x5421, 0x5450, 0x5451 // FIONBIO, FIONCLEX and FIOCLEX
)

func allowedCalls(programs bool, abi int) filter {
	pid := uint32(os.Getpid())
	// A datagram socket could send to any address, with no need to connect.
	localStream := append(oneOf(0, unix.AF_UNIX), masked(1, socketType, unix.SOCK_STREAM)...)
	f := filter{
		// The flags of clone3 lie in memory, out of a filter's sight, so it is unlisted and C libraries use clone.
		unix.SYS_CLONE:      masked(0, cloneEscapes|unix.CLONE_THREAD, unix.CLONE_THREAD),
		unix.SYS_KILL:       oneOf(0, pid),
		unix.SYS_TGKILL:     oneOf(0, pid),
		unix.SYS_PRLIMIT64:  oneOf(0, 0),
		unix.SYS_PRCTL:      oneOf(0, unix.PR_SET_NAME, unix.PR_GET_NAME, unix.PR_SET_VMA),
		unix.SYS_SOCKETPAIR: localStream,
		// These two lack what signals another process (F_SETOWN, FIOSETOWN), leases a file or changes its flags.
		unix.SYS_IOCTL: oneOf(1, unix.TIOCINQ, unix.TCGETS, unix.TIOCGWINSZ, ioctlNonBlock, ioctlInherit, ioctlCloseOnExec),
		unix.SYS_FCNTL: oneOf(1, unix.F_GETFD, unix.F_SETFD, unix.F_GETFL, unix.F_SETFL, unix.F_DUPFD, unix.F_DUPFD_CLOEXEC,
			unix.F_ADD_SEALS, unix.F_GET_SEALS, unix.F_GETLK, unix.F_SETLK, unix.F_SETLKW),
	}
	f.allow(harmless...)
	f.allow(olderCalls...)
	if programs {
		f.allow(forPrograms...)
		f.allow(olderForPrograms...)
		f[unix.SYS_CLONE] = masked(0, cloneEscapes, 0)
		f[unix.SYS_SOCKET] = localStream
	}
	if abi >= abiTruncate {
		f.allow(unix.SYS_TRUNCATE, unix.SYS_OPENAT2)
		return f
	}
	// An older Landlock lets a file that is opened only for reading be emptied.
	flags := []uint32{unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_TRUNC | unix.O_WRONLY, unix.O_TRUNC | unix.O_RDWR}
	for call, argument := range openFlags {
		f[call] = masked(argument, unix.O_TRUNC|unix.O_ACCMODE, flags...)
	}
	return f
}
