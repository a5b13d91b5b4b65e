// Command on-host runs one of the host's programs from the container image,
// which has none of its own. The pod must be privileged and have hostPID.
//
//	on-host systemctl reboot
package main

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] == "-h" || os.Args[1] == "--help" {
		fmt.Fprintln(os.Stderr, "usage: on-host PROGRAM [ARGUMENT...]")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "on-host:", execIn("/proc/1/ns/mnt", os.Args[1:]))
	// As in a shell. A sentinel command's 1 would read as "no reboot is needed".
	os.Exit(127)
}

// execIn becomes the program, inside the mount namespace. It returns only an error.
func execIn(namespace string, args []string) error {
	// A thread may change its mount namespace only if it shares its root with no other.
	runtime.LockOSThread()
	fd, err := unix.Open(namespace, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Unshare(unix.CLONE_FS)
	}
	if err == nil {
		err = unix.Setns(fd, unix.CLONE_NEWNS)
	}
	if err != nil {
		return fmt.Errorf("enter %s, which needs a privileged pod with hostPID: %w", namespace, err)
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, unix.Exec(program, args, os.Environ()))
}
