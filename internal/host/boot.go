package host

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const maxBootID = 256

// BootID reads the ID that the kernel draws at each boot. An empty file is an
// error, since it would pass for a new boot.
func BootID(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("read the boot ID: %s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxBootID+1))
	if err != nil {
		return "", fmt.Errorf("read the boot ID: %w", err)
	}
	words := strings.Fields(string(data))
	if len(words) != 1 || len(data) > maxBootID {
		return "", fmt.Errorf("read the boot ID: %s must hold one word of at most %d bytes", path, maxBootID)
	}
	return words[0], nil
}

// Uptime is the time since the boot, suspensions included. Setting the clock
// does not change it, and neither does restarting the agent.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go supports has this clock
	return time.Duration(now.Nano())
}
