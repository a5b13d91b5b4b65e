package host

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/host/textfile"
)

const maxBootID = 256

// BootID reads the ID that the kernel draws at each boot. An empty file is an
// error, since it would pass for a new boot.
func BootID(path string) (string, error) {
	data, err := textfile.Read(path, maxBootID)
	if err != nil {
		return "", fmt.Errorf("boot ID: %w", err)
	}
	words := strings.Fields(string(data))
	if len(words) != 1 {
		return "", fmt.Errorf("boot ID: %s must hold one word", path)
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
