//go:build nodes

package nodes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

// The ways out of a guarded node.

// awaitReboot returns once cause has rebooted the guarded node, and it is guarded again.
func (s site) awaitReboot(t *testing.T, n *guest.Node, cause func()) {
	t.Helper()
	oldBoot := n.BootID(t)
	cause()
	n.AwaitBootAfter(t, oldBoot)
	s.awaitGuard(t, n)
}

func (s site) failureAction(t *testing.T, n *guest.Node) {
	s.awaitReboot(t, n, func() { n.Launch("systemd-run --property FailureAction=reboot false") })
}

func (s site) startLimitAction(t *testing.T, n *guest.Node) {
	const service = "systemd-run --property Restart=on-failure --property StartLimitAction=reboot --property StartLimitIntervalSec=1h --property StartLimitBurst=3 "
	s.awaitReboot(t, n, func() { n.Launch(service + "false") })
}

// ctrlAltDel starts reboot.target without logind, so only a mask stops it. A burst forces the reboot.
func (s site) ctrlAltDel(t *testing.T, n *guest.Node) {
	if n.OS == guest.Bookworm {
		n.PressCtrlAltDel(t, 1)
		s.Await(t, "systemd has refused", func() bool { return n.Succeeds("journalctl --boot _PID=1 | grep -q 'ctrl-alt-del.*masked'") })
	}
	s.awaitReboot(t, n, func() {
		if n.OS == guest.Trixie {
			n.PressCtrlAltDel(t, 1)
			return
		}
		n.Run(t, "touch /run/old-boot")
		// A busy guest may take a burst for fewer presses.
		s.Await(t, "a burst has forced the reboot", func() bool {
			if n.Succeeds("test -e /run/old-boot") {
				n.PressCtrlAltDel(t, 30)
			}
			return n.Succeeds("sleep 3; test ! -e /run/old-boot")
		})
	})
}

func (s site) hardwareWatchdog(t *testing.T, n *guest.Node) {
	n.Run(t, `modprobe i6300esb
		busctl set-property org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager RuntimeWatchdogUSec t 10000000
		sync`)
	// After a crash the guest's PID 1 freezes, and feeds the watchdog no more.
	s.awaitReboot(t, n, func() { n.Launch("kill -ABRT 1") })
}

func (s site) frozenAgent(t *testing.T, n *guest.Node) {
	const show = "systemctl show --value zedkube --property "
	require.Equal(t, "2min", n.Run(t, show+"WatchdogUSec"))
	n.WriteFile(t, "/run/systemd/system/zedkube.service.d/watchdog.conf", "[Service]\nWatchdogSec=30\n")
	n.Run(t, "systemctl daemon-reload; systemctl restart zedkube; systemctl kill --kill-whom main --signal STOP zedkube")
	s.Await(t, "systemd has restarted the agent", func() bool { return n.Run(t, show+"NRestarts") == "1" })
	assert.Contains(t, n.Run(t, "journalctl --boot --unit zedkube"), "Watchdog timeout")
	s.Await(t, "the new agent answers", func() bool { return n.Succeeds("zedkube status") })
	s.awaitGuard(t, n)
}

func (s site) powerButtonWithoutTheGuard(t *testing.T, n *guest.Node) {
	n.Run(t, "systemctl stop zedkube")
	s.pressPowerButton(t, n)
	n.AwaitOff(t)
	n.PowerOn(t)
	s.awaitGuard(t, n)
}

// deadlinePastAHungAgent powers the node off although the agent still holds its inhibitor.
func (s site) deadlinePastAHungAgent(t *testing.T, n *guest.Node) {
	n.Run(t, "systemctl kill --kill-whom main --signal STOP zedkube")
	n.Launch("systemd-run zedkube shutdown --deadline 20s")
	n.AwaitOff(t)
	n.PowerOn(t)
	s.awaitGuard(t, n)
	s.awaitPhase(t, n, ds.Idle)
}
