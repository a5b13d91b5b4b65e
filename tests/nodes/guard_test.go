//go:build nodes

package nodes

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab/guest"
)

// The two nodes are tried side by side, since their guards have nothing to do with each other.
func TestTheGuard(t *testing.T) {
	s := startWithDeb(t)
	for _, n := range s.Nodes {
		t.Run(string(n.OS), func(t *testing.T) {
			t.Parallel()
			on := func(run func(*testing.T, *guest.Node)) func(*testing.T) { return func(t *testing.T) { run(t, n) } }
			all := []step{
				{"Refusals", on(s.refusals)},
				{"KilledAgent", on(s.killedAgent)},
				{"FailureAction", on(s.failureAction)},
				{"CtrlAltDel", on(s.ctrlAltDel)},
				{"HardwareWatchdog", on(s.hardwareWatchdog)},
			}
			if n.OS == guest.Bookworm { // only masks need these
				all = append(all, step{"StartLimitAction", on(s.startLimitAction)}, step{"SlowHost", on(s.slowHost)})
			} else {
				all = append(all, step{"PowerButtonWithoutTheGuard", on(s.powerButtonWithoutTheGuard)}, step{"DeadlinePastAHungAgent", on(s.deadlinePastAHungAgent)})
			}
			steps(t, all)
		})
	}
}

const delayLock = "systemd-inhibit --list | grep -q 'kubelet.*delay'"

func (s site) refusals(t *testing.T, n *guest.Node) {
	s.deployStubborn(t, n, 1)
	s.Await(t, "the kubelet holds its delay lock", func() bool { return n.Succeeds(delayLock) })
	s.assertRefusals(t, n)

	n.Run(t, "sed -i 's/^shutdownGrace/#&/' /etc/kubernetes/kubelet.yaml; systemctl restart kubelet")
	s.Await(t, "the kubelet is back", func() bool { return n.Succeeds("busybox wget -O- http://127.0.0.1:10248/healthz") })
	require.False(t, n.Succeeds(delayLock))
	s.assertRefusals(t, n)
	n.Run(t, "sed -i 's/^#shutdownGrace/shutdownGrace/' /etc/kubernetes/kubelet.yaml; sync; systemctl restart kubelet")
}

func (s site) assertRefusals(t *testing.T, n *guest.Node) {
	t.Helper()
	pod := n.Run(t, stubbornProcess)
	n.Run(t, `systemd-run --unit announcements --property StandardOutput=truncate:/run/announcements \
		dbus-monitor --system "type=signal,member=PrepareForShutdown"`)
	s.Await(t, "announcements are followed", func() bool { return n.Succeeds("test -s /run/announcements") })

	for _, command := range []string{
		"systemctl reboot", "systemctl poweroff", "systemctl halt", "reboot", "poweroff", "halt", "shutdown -r now", "shutdown -h now",
	} {
		result := n.Try(t, command)
		t.Logf("%s: exit %d: %s", command, result.Code, result.Output)
		assert.NotZero(t, result.Code, command)
	}
	s.assertLogindRefuses(t, n, func() { s.pressPowerButton(t, n) })
	if n.OS == guest.Bookworm { // logind accepts any schedule, and refuses when it is due
		s.assertLogindRefuses(t, n, func() { n.Try(t, "shutdown -r +0") })
	} else {
		assert.NotZero(t, n.Try(t, "shutdown -r +1").Code)
	}

	assert.NotContains(t, n.Run(t, "systemctl stop announcements; cat /run/announcements; rm /run/announcements"), "boolean true")
	assert.Equal(t, pod, n.Run(t, stubbornProcess))
	assert.NotContains(t, n.Run(t, "systemctl list-jobs; ls /run"), "nologin")
	assert.True(t, guest.IsReady(n.Object()))
}

func (s site) pressPowerButton(t *testing.T, n *guest.Node) {
	t.Helper()
	s.Await(t, "logind watches the button", func() bool { return n.Succeeds("journalctl --boot --unit systemd-logind | grep -q 'Power Button'") })
	n.PressPowerButton(t)
}

// assertLogindRefuses is for a request that has no exit code.
func (s site) assertLogindRefuses(t *testing.T, n *guest.Node, request func()) {
	t.Helper()
	const count = "journalctl --boot --unit systemd-logind | grep -ci refusing"
	before := n.Try(t, count).Output
	request()
	s.Await(t, "logind has refused", func() bool { return n.Try(t, count).Output != before })
}

// killedAgent also has an agent start while the kubelet stops its pods for that reboot.
// If it armed the guard then, the node would stay up without them.
func (s site) killedAgent(t *testing.T, n *guest.Node) {
	n.AwaitReady(t)
	s.deployStubborn(t, n, 15)
	s.Await(t, "the kubelet holds its delay lock", func() bool { return n.Succeeds(delayLock) })
	n.WriteFile(t, "/run/systemd/system/zedkube.service.d/stay-dead.conf", "[Service]\nRestart=no\nExecStopPost=\n")
	n.Run(t, "systemctl daemon-reload; systemctl kill --signal KILL zedkube")
	s.awaitNoGuard(t, n)

	s.awaitReboot(t, n, func() {
		n.Run(t, "systemctl reboot; systemctl start zedkube")
		s.Await(t, "the agent leaves the shutdown alone", func() bool { return n.Succeeds("grep -q 'shutting down already' /run/zedkube/DrainStatus/global.json") })
	})
	assert.NotContains(t, n.Run(t, "journalctl --boot -1 --unit zedkube"), "D-Bus:")

	// The lab's kubelet does the same, with Site.ShutdownGrace.
	s.Await(t, "the kubelet has ended the pod for good", func() bool {
		return slices.ContainsFunc(s.stubbornPods(t, n), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })
	})
}

// awaitReboot returns once cause has rebooted the guarded node, and it is guarded again.
func (s site) awaitReboot(t *testing.T, n *guest.Node, cause func()) {
	t.Helper()
	oldBoot := n.BootID()
	require.NotEmpty(t, oldBoot)
	cause()
	n.AwaitBootAfter(t, oldBoot)
	s.awaitGuard(t, n)
}

func (s site) failureAction(t *testing.T, n *guest.Node) {
	s.awaitReboot(t, n, func() { n.Launch("systemd-run --property FailureAction=reboot false") })
}

func (s site) startLimitAction(t *testing.T, n *guest.Node) {
	const service = "systemd-run --property Restart=on-failure --property StartLimitAction=reboot --property StartLimitIntervalSec=1h --property StartLimitBurst=3 "
	// One that recovers within its limit is no emergency.
	n.Run(t, service+"--unit recovers sh -c 'mkdir /run/failed-once && exit 1; touch /run/recovered; sleep infinity'")
	s.Await(t, "the service has recovered", func() bool { return n.Succeeds("test -e /run/recovered") })
	assert.True(t, n.Succeeds(masked))
	assert.NotContains(t, n.Run(t, "journalctl --boot --unit zedkube"), "emergency")

	s.awaitReboot(t, n, func() { n.Launch(service + "false") })
}

// ctrlAltDel starts reboot.target without logind, so only a mask stops it. A burst forces the reboot.
func (s site) ctrlAltDel(t *testing.T, n *guest.Node) {
	presses := 1
	if n.OS == guest.Bookworm {
		n.PressCtrlAltDel(t, 1)
		s.Await(t, "systemd has refused", func() bool { return n.Succeeds("journalctl --boot _PID=1 | grep -q 'ctrl-alt-del.*masked'") })
		presses = 30
	}
	s.awaitReboot(t, n, func() { n.PressCtrlAltDel(t, presses) })
}

func (s site) hardwareWatchdog(t *testing.T, n *guest.Node) {
	n.Run(t, `modprobe i6300esb
		busctl set-property org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager RuntimeWatchdogUSec t 10000000
		sync`)
	// After a crash the guest's PID 1 freezes, and feeds the watchdog no more.
	s.awaitReboot(t, n, func() { n.Launch("kill -ABRT 1") })
}

// slowHost has no CPU to spare, and takes 40 s for each reload.
func (s site) slowHost(t *testing.T, n *guest.Node) {
	// A unit that refers to the target keeps it in systemd's memory, so that a mask needs a reload.
	n.Run(t, `systemctl stop zedkube
		systemd-run --unit busy --property Before=reboot.target sh -c 'while :; do :; done & while :; do :; done'`)
	s.awaitNoGuard(t, n)
	const generator = "/run/systemd/system-generators/slow"
	n.WriteFile(t, generator, "#!/bin/sh\necho reload >>/run/reloads\nsleep 40\n")
	assertReloads := func(want int) {
		assert.Equal(t, fmt.Sprint(want), n.Run(t, "wc -l </run/reloads"))
	}

	n.Run(t, "systemctl start --no-block zedkube")
	s.awaitGuard(t, n)
	assertReloads(1)

	s.awaitPhase(t, n, ds.Idle)
	n.Launch("zedkube drain --no-wait --yes")
	s.awaitPhase(t, n, ds.Complete)
	s.awaitNoGuard(t, n)
	assertReloads(2)
	assert.NotContains(t, n.Run(t, "journalctl --boot --unit zedkube"), "step has failed")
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
}
