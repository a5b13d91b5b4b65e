//go:build nodes

package nodes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/tests/lab/guest"
)

// guard tries the two nodes side by side, since their guards have nothing to do with each other.
func (s site) guard(t *testing.T) {
	for _, n := range s.Nodes {
		t.Run(string(n.OS), func(t *testing.T) {
			t.Parallel()
			on := func(run func(*testing.T, *guest.Node)) func(*testing.T) { return func(t *testing.T) { run(t, n) } }
			all := []step{{"Refusals", on(s.refusals)}, {"KilledAgent", on(s.killedAgent)}, {"CtrlAltDel", on(s.ctrlAltDel)}}
			if n.OS == guest.Bookworm { // only masks could get in the way of these
				all = append(all, step{"FailureAction", on(s.failureAction)}, step{"StartLimitAction", on(s.startLimitAction)},
					step{"SlowHost", on(s.slowHost)}, step{"HardwareWatchdog", on(s.hardwareWatchdog)})
			} else {
				all = append(all, step{"FrozenAgent", on(s.frozenAgent)}, step{"PowerButtonWithoutTheGuard", on(s.powerButtonWithoutTheGuard)},
					step{"DeadlinePastAHungAgent", on(s.deadlinePastAHungAgent)})
			}
			steps(t, all)
		})
	}
}

const checkDelayLock = "systemd-inhibit --list | grep -q 'kubelet.*delay'"

func (s site) refusals(t *testing.T, n *guest.Node) {
	s.deployStubborn(t, n, 1)
	s.Await(t, "the kubelet holds its delay lock", func() bool { return n.Succeeds(checkDelayLock) })
	s.assertRefusals(t, n)

	n.Run(t, "sed -i 's/^shutdownGrace/#&/' /etc/kubernetes/kubelet.yaml; systemctl restart kubelet")
	s.Await(t, "the kubelet is back", func() bool { return n.Succeeds("busybox wget -O- http://127.0.0.1:10248/healthz") })
	n.Run(t, "systemd-inhibit --list >/dev/null; ! "+checkDelayLock)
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
		assertRefused(t, n, command)
	}
	s.assertLogindRefuses(t, n, func() { s.pressPowerButton(t, n) })
	if n.OS == guest.Bookworm { // logind accepts any schedule, and refuses when it is due
		s.assertLogindRefuses(t, n, func() { n.Run(t, "shutdown -r +0") })
	} else {
		assertRefused(t, n, "shutdown -r +1")
	}

	assert.NotContains(t, n.Run(t, "systemctl stop announcements; cat /run/announcements; rm /run/announcements"), "boolean true")
	assert.Equal(t, pod, n.Run(t, stubbornProcess))
	assert.NotContains(t, n.Run(t, "systemctl list-jobs"), "shutdown.target")
	assert.NotContains(t, n.Run(t, "ls /run"), "nologin")
	n.AwaitReady(t)
}

func assertRefused(t *testing.T, n *guest.Node, command string) {
	t.Helper()
	result := n.Try(t, command)
	assert.Equal(t, 1, result.Code, command)
	assert.Contains(t, result.Output, "Access denied", command)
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
	s.deployStubborn(t, n, 1)
	s.Await(t, "the kubelet holds its delay lock", func() bool { return n.Succeeds(checkDelayLock) })
	n.WriteFile(t, "/run/systemd/system/zedkube.service.d/stay-dead.conf", "[Service]\nRestart=no\nExecStopPost=\n")
	n.Run(t, "systemctl daemon-reload; systemctl kill --signal KILL zedkube")
	s.awaitNoGuard(t, n)

	s.awaitReboot(t, n, func() {
		// A second delay lock keeps the shutdown at that point, for up to 30 s.
		n.Run(t, `systemd-run --unit delay systemd-inhibit --what shutdown --mode delay --who second sleep infinity
			until systemd-inhibit --list | grep -q second; do sleep 0.2; done
			systemctl reboot
			systemctl start zedkube`)
		s.Await(t, "the agent leaves the shutdown alone", func() bool { return n.Succeeds("grep -q 'shutting down already' /run/zedkube/DrainStatus/global.json") })
		n.Launch("systemctl stop delay")
	})
	assert.NotContains(t, n.Run(t, "journalctl --boot -1 --unit zedkube"), "lift the reboot guard")
}

// slowHost has no CPU to spare, and takes over 35 s for each reload.
func (s site) slowHost(t *testing.T, n *guest.Node) {
	// A unit that refers to the target keeps it in systemd's memory, so that a mask needs a reload.
	n.Run(t, `systemctl stop zedkube
		systemd-run --unit busy --property Before=reboot.target sh -c 'while :; do :; done & while :; do :; done'`)
	s.awaitNoGuard(t, n)
	const generator = "/run/systemd/system-generators/slow"
	n.WriteFile(t, generator, "#!/bin/sh\necho reload >>/run/reloads\nsleep 35\n")
	assertReloads := func(want int) {
		assert.Equal(t, fmt.Sprint(want), n.Run(t, "wc -l </run/reloads"))
	}

	n.Run(t, "systemctl start --no-block zedkube")
	const thisRun = "journalctl _SYSTEMD_INVOCATION_ID=$(systemctl show --value --property InvocationID zedkube)"
	s.Await(t, "the agent has armed its guard", func() bool { return n.Succeeds(thisRun + " | grep -q 'reboots are refused'") })
	s.awaitGuard(t, n)
	assertReloads(1)

	n.Run(t, "systemctl stop zedkube")
	s.awaitNoGuard(t, n)
	assertReloads(2)
	assert.NotContains(t, n.Run(t, "journalctl --boot --unit zedkube"), "the reboot guard:", "the guard has failed")

	n.Run(t, "rm "+generator+"; systemctl stop busy; systemctl start zedkube")
	s.awaitGuard(t, n)
}
