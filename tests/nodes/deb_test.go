//go:build nodes

package nodes

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

func TestTheDeb(t *testing.T) {
	s := startWithDeb(t)
	steps(t, []step{
		{"Doctor", s.doctor},
		{"Roll", s.roll},
		{"InhibitorAndSoftReboot", s.inhibitorAndSoftReboot},
		{"PowerCutInMidDrain", s.powerCutInMidDrain},
		{"PowerCutAfterTheRecordIsWritten", s.powerCutAfterTheRecord},
		{"UpgradeInMidOperation", s.upgradeInMidOperation},
		{"Guard", s.guard},
		// A reboot would bring its faults back, so the next step is one that powers the nodes off.
		{"NoHostNameAndAWrongClock", s.noHostNameAndAWrongClock},
		{"LowBattery", s.lowBattery},
		{"Removal", s.removal},
	})
}

func (s site) doctor(t *testing.T) {
	for _, n := range s.Nodes {
		assert.Contains(t, n.Run(t, "zedkube doctor"), "guard: local reboots are refused")
	}
}

// holdInhibitor has another program forbid shutdowns, until the unit backup is stopped.
func (s site) holdInhibitor(t *testing.T, n *guest.Node) {
	t.Helper()
	n.Run(t, "systemd-run --unit backup systemd-inhibit --what shutdown --who backup --why 'copying files' sleep infinity")
	s.Await(t, "the inhibitor is held", func() bool { return n.Succeeds("systemd-inhibit --list | grep -q backup") })
}

func (s site) inhibitorAndSoftReboot(t *testing.T) {
	n := s.trixie
	oldBoot := n.BootID(t)
	// With a root file system there, a plain systemctl reboot is a soft one.
	n.Run(t, "mkdir /run/nextroot; mount --bind / /run/nextroot")
	s.holdInhibitor(t, n)

	preview := n.Try(t, "zedkube plan")
	assert.Equal(t, 3, preview.Code)
	assert.Contains(t, preview.Output, "copying files")

	n.Run(t, "zedkube reboot --no-wait --yes")
	s.awaitBlocker(t, n, "Inhibited backup")
	assert.False(t, status(n).HasTurn)
	assert.False(t, n.Object().Spec.Unschedulable)

	n.Run(t, "systemctl stop backup")
	n.AwaitBootAfter(t, oldBoot)
	s.awaitRest(t)
}

// beginStuckDrain returns once the node is cordoned for a reboot, and waits for the stubborn pod's budget.
func (s site) beginStuckDrain(t *testing.T, n *guest.Node) {
	t.Helper()
	s.deployStubborn(t, n, 1)
	n.Run(t, "zedkube reboot --no-wait --yes")
	s.awaitBlocker(t, n, "stubborn")
	s.Await(t, n.Name+" is cordoned", func() bool { return n.Object().Spec.Unschedulable })
}

func (s site) powerCutInMidDrain(t *testing.T) {
	n := s.bookworm
	bootsBefore := boots(t, n)
	s.beginStuckDrain(t, n)
	pod := s.stubbornPods(t, n)[0]
	n.CutPower()
	n.PowerOn(t)
	s.awaitRest(t)
	assert.Equal(t, bootsBefore+1, boots(t, n), "that boot counts as the requested one")
	assert.Contains(t, n.Run(t, "zedkube status"), "booted before it was drained")

	// The lab's kubelet does the same.
	s.Await(t, "the same pod runs again", func() bool {
		now := s.stubbornPods(t, n)[0]
		container := now.Status.ContainerStatuses[0]
		return now.UID == pod.UID && container.Ready && container.ContainerID != pod.Status.ContainerStatuses[0].ContainerID
	})
}

func (s site) powerCutAfterTheRecord(t *testing.T) {
	n := s.trixie
	// Without the API, nothing but the record can remember the request.
	n.Run(t, `ip rule add ipproto tcp dport 443 blackhole
		echo written >/var/lib/unsynced
		zedkube maintenance start --reason fan --no-wait --yes`)
	n.CutPower()
	n.PowerOn(t)
	n.AwaitUp(t)
	require.NotEqual(t, "written", n.Try(t, "cat /var/lib/unsynced").Output, "the power cut must lose what was not synced")

	s.awaitPhase(t, n, ds.Complete)
	published := status(n)
	require.Len(t, published.Requests, 1)
	assert.Equal(t, "maintenance", published.Requests[0].Purpose)
	n.Run(t, "zedkube maintenance end")
	s.awaitRest(t)
}

func (s site) noHostNameAndAWrongClock(t *testing.T) {
	n := s.bookworm
	s.awaitRest(t)
	n.Run(t, "sync")
	n.CutPower()
	n.PowerOnWith(t, guest.Boot{NoHostName: true, Clock: time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)})
	s.Await(t, "the agent accepts a request", func() bool { return n.Succeeds("zedkube drain --no-wait --yes") })
	s.awaitBlocker(t, n, "clock")

	n.Run(t, fmt.Sprintf("date --set @%d", time.Now().Unix()))
	s.awaitBlocker(t, n, "localhost")

	n.Run(t, "hostname "+n.Name)
	s.awaitPhase(t, n, ds.Complete)
	assert.Equal(t, "0", n.Run(t, "systemctl show --value --property NRestarts zedkube"))
	n.Run(t, "zedkube cancel")
	s.awaitRest(t)
}

func (s site) upgradeInMidOperation(t *testing.T) {
	n := s.bookworm
	install(t, n, s.Kit.ReleaseDeb)
	s.awaitGuard(t, n)
	oldBoot := n.BootID(t)
	bootsBefore := boots(t, n)
	s.beginStuckDrain(t, n)
	asked := status(n).Requests

	install(t, n, s.Kit.Deb)
	s.awaitGuard(t, n)
	s.awaitBlocker(t, n, "stubborn")
	resumed := status(n).Requests
	for i := range resumed {
		resumed[i].ID = "" // the release publishes none
	}
	assert.Equal(t, asked, resumed)

	pastBefore := len(history(t, n))
	s.allowEviction(t, n)
	n.AwaitBootAfter(t, oldBoot)
	s.awaitRest(t)
	assert.Equal(t, bootsBefore+1, boots(t, n))
	assert.Len(t, history(t, n), pastBefore+1)
}

func (s site) removal(t *testing.T) {
	s.OnEach(t, func(n *guest.Node) {
		n.Run(t, "dpkg --remove zedkube")
		s.awaitNoGuard(t, n)
		assert.Empty(t, n.Try(t, "pgrep zedkube").Output)
		assert.Empty(t, n.Run(t, "find /etc/systemd /usr/lib/systemd -name 'zedkube*'"))
		assert.True(t, n.Succeeds("test -s /etc/zedkube/zedkube.yaml -a -s /var/lib/zedkube/record-2.json"), "the configuration and the state stay")
		n.Launch("systemctl poweroff")
		n.AwaitOff(t)
	})
}
