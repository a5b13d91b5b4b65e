package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// nodeOnBattery has a shutdown action that only writes a file.
func nodeOnBattery(t *testing.T) (n *node, poweredOff func() bool) {
	n = newNode(t)
	off := filepath.Join(n.dir, "off")
	n.write("zedkube.yaml", fmt.Sprintf("{node: n1, runDir: run, stateDir: state, bootIDFile: boot_id, kubeconfig: kubeconfig, actions: {reboot: [echo], shutdown: [touch, %q]}}", off))
	// The test's agent has the state folder, as a real one would.
	release, err := host.Lock(filepath.Join(n.dir, "state"))
	require.NoError(t, err)
	t.Cleanup(release)
	return n, func() bool {
		_, err := os.Stat(off)
		return err == nil
	}
}

func TestADeadlineThatNoAgentKeepsPowersOffAndSaysThatNothingWasStopped(t *testing.T) {
	for says, prepare := range map[string]func(*node){
		"agent is not running": func(*node) {},
		"does not answer": func(n *node) {
			wedged, err := control.Listen(filepath.Join(n.dir, "run"))
			require.NoError(n.t, err)
			n.t.Cleanup(func() { _ = wedged.Close() })
		},
		"use the same release": func(n *node) {
			n.refusal = errors.New("use the same release for both")
			n.startAgent()
		},
		"has not powered the node off": func(n *node) { n.startAgent() },
		"has given up: no disk": func(n *node) {
			n.afterSubmit = func(s *ds.DrainStatus) {
				endRequests(s, ds.Outcome{Code: ds.CodeFailed, Reason: ds.ReasonActionFailed, Message: "no disk"})
			}
			n.startAgent()
		},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			n, poweredOff := nodeOnBattery(t)
			prepare(n)
			out, errOut := n.start("shutdown", "--deadline", "4s", "--stop-vms").ends(exitNotStopped)
			assert.Contains(t, out, says)
			assert.Contains(t, errOut, "has not all been stopped")
			assert.True(t, poweredOff())
		})
	}
}

func TestADeadlinePowersOffInTimeIfItsAgentDiesAndNoneCanTakeItsPlace(t *testing.T) {
	n, poweredOff := nodeOnBattery(t)
	stop := n.startAgent()
	p := n.start("shutdown", "--deadline", "4s")
	p.says("Checking")
	stop()
	out, _ := p.ends(exitNotStopped)
	assert.Regexp(t, "(?s)has gone.*has not powered the node off in time", out)
	assert.True(t, poweredOff())
}

func TestADeadlineRunsTheLastGoodActionIfTheHostRefusesTheFile(t *testing.T) {
	n, poweredOff := nodeOnBattery(t)
	file, good, err := config.Open(filepath.Join(n.dir, "zedkube.yaml"))
	require.NoError(t, err)
	n.write("state/config.json", string(file.LastGood(good)))
	n.write("zedkube.yaml", "{node: n1, runDir: run, stateDir: state, bootIDFile: gone, kubeconfig: kubeconfig, actions: {reboot: [echo], shutdown: [echo]}}")
	n.start("shutdown", "--deadline", "4s", "--stop-vms").ends(exitNotStopped)
	assert.True(t, poweredOff())
}

func TestADeadlineExitsWith0OnlyIfTheAgentHasStoppedEverything(t *testing.T) {
	for code, warnings := range map[exitCode][]ds.Blocker{exitOK: nil, exitNotStopped: {{Reason: ds.ReasonDrainSkipped, Message: "db was left"}}} {
		n, _ := nodeOnBattery(t)
		n.afterSubmit = func(s *ds.DrainStatus) { s.Phase, s.Warnings = ds.Complete, warnings }
		n.startAgent()
		n.start("shutdown", "--deadline", "1h").ends(code)
	}
}

func TestACancelledDeadlineHasItsOwnExitCodeAndPowersNothingOff(t *testing.T) {
	for _, failure := range []*ds.Failure{nil, {Reason: ds.ReasonRollbackFailed, Message: "of another operation"}} {
		n, poweredOff := nodeOnBattery(t)
		n.startAgent()
		p := n.start("shutdown", "--deadline", "1h")
		p.says("Checking")
		assert.InDelta(t, time.Hour, n.received()[0].Deadline, float64(patience))
		n.set(func(s *ds.DrainStatus) { s.Failure = failure })
		n.start("cancel", "--no-wait").ends(exitOK)
		_, errOut := p.ends(exitCalledOff)
		assert.Contains(t, errOut, "has been cancelled")
		assert.False(t, poweredOff())
	}
}

func TestAnAgentThatHasLostADeadlineIsAskedAgain(t *testing.T) {
	n, _ := nodeOnBattery(t)
	stop := n.startAgent()
	p := n.start("shutdown", "--deadline", "1h")
	p.says("Checking")
	stop()
	p.says("has gone")
	n.set(func(s *ds.DrainStatus) { *s = ds.DrainStatus{Phase: ds.Idle} })
	n.afterSubmit = func(s *ds.DrainStatus) { s.Phase = ds.Complete }
	n.startAgent()
	p.ends(exitOK)
	assert.Len(t, n.received(), 2)
}
