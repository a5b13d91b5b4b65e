package host

import (
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/zedkube/zedkube/internal/report/plain"
)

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
	line := []rune(plain.Line(text))
	s.send("STATUS=" + string(line[:min(len(line), maxStatus)]))
}

// WatchdogInterval is how often to call Alive: half of WatchdogSec, or 0 when
// the watchdog is off.
func (s *Systemd) WatchdogInterval() time.Duration { return s.watchdog / 2 }

func (s *Systemd) send(message string) {
	_, _ = daemon.SdNotify(false, message) // a failure leaves nobody to tell
}
