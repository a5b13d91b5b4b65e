// Command on-host runs one of the host's programs from the container image,
// which has none of its own. The program gets the host's files, network and
// name. The pod must be privileged and have hostPID.
//
//	on-host systemctl reboot
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] == "-h" || os.Args[1] == "--help" {
		fmt.Fprintln(os.Stderr, "usage: on-host PROGRAM [ARGUMENT...]")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "on-host:", execIn("/proc/1/ns", os.Args[1:]))
	// As in a shell. A sentinel command's 1 would read as "no reboot is needed".
	os.Exit(127)
}

// namespace is a file in /proc/PID/ns, and its kind.
type namespace struct {
	name string
	kind int
}

// execIn becomes the program, inside the namespaces in that folder. It returns only an error.
func execIn(folder string, args []string) error {
	// A namespace belongs to a thread. Its mount namespace may change only if it shares its root with no other.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare the root folder, which needs a privileged pod with hostPID: %w", err)
	}
	// The host's resolv.conf often names a resolver on the host's loopback address, so its
	// files work only with its network. The mounts come last, since they replace /proc.
	for _, ns := range []namespace{{"net", unix.CLONE_NEWNET}, {"uts", unix.CLONE_NEWUTS}, {"mnt", unix.CLONE_NEWNS}} {
		path := filepath.Join(folder, ns.name)
		if err := enter(path, ns.kind); err != nil {
			return fmt.Errorf("enter %s, which needs a privileged pod with hostPID: %w", path, err)
		}
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, unix.Exec(program, args, os.Environ()))
}

func enter(path string, kind int) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	return unix.Setns(fd, kind)
}
