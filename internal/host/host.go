// Package host is the agent's contact with its machine: commands, the boot ID,
// durable files and systemd.
package host

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/phrase"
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

// maxStatus is in characters. systemd drops a message of over 4 KiB whole.
const maxStatus = 512

// Systemd tells the service manager how the agent is. Outside a unit of
// Type=notify it does nothing.
type Systemd struct {
	watchdog time.Duration
}

// NewSystemd reads the environment that systemd gave the process.
func NewSystemd() *Systemd {
	limit, _ := daemon.SdWatchdogEnabled(false) // 0 when unset, malformed or another process's
	return &Systemd{watchdog: limit}
}

// Ready ends the unit's start.
func (s *Systemd) Ready() { s.send(daemon.SdNotifyReady) }

// Stopping says that the agent is on its way out.
func (s *Systemd) Stopping() { s.send(daemon.SdNotifyStopping) }

// Alive feeds the watchdog.
func (s *Systemd) Alive() { s.send(daemon.SdNotifyWatchdog) }

// Status sets the line that systemctl status shows.
func (s *Systemd) Status(text string) {
	s.send(fmt.Sprintf("STATUS=%.*s", maxStatus, phrase.Line(text)))
}

// WatchdogInterval is how often to call Alive: half of WatchdogSec, or 0 when
// the watchdog is off.
func (s *Systemd) WatchdogInterval() time.Duration { return s.watchdog / 2 }

func (s *Systemd) send(message string) {
	_, _ = daemon.SdNotify(false, message) // a failure leaves nobody to tell
}

// Sleep returns early if ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
