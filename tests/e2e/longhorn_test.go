package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// awaitInstanceManager waits until Longhorn has all back on the node but its disk.
func awaitInstanceManager(l *lab.Lab, n *lab.Node) {
	l.Await("the instance manager of "+n.Name+" runs", n.RunsInstanceManager)
}

func TestARollWithSlowDisksIsNeverTwoCopiesShort(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Etcd: []string{"n1", "n2", "n3"}, Longhorn: lab.LonghornTimes{DiskMonitor: 6 * time.Second},
		VMs:     []lab.VM{{Name: "db", Node: "n1"}},
		Apps:    []lab.App{{Name: "web", Node: "n2", Volume: "files"}},
		Volumes: []lab.Volume{{Name: "db"}, {Name: "files"}}})
	fewestCopies := func() int { return min(l.Volume("db").GoodCopies, l.Volume("files").GoodCopies) }

	command := startAfar(l, "reboot", "--all", "--yes")
	for boots := 1; boots <= len(l.Nodes()); boots++ {
		l.Await("another node has booted", func() bool {
			require.GreaterOrEqual(t, fewestCopies(), 2)
			return l.Node("n1").History().Boots+l.Node("n2").History().Boots+l.Node("n3").History().Boots >= boots
		})
	}
	assert.Contains(t, ends(t, l, command, 0), "back at work: n1, n2, n3.")
	assert.Equal(t, 3, fewestCopies())
	assert.Zero(t, l.Volume("db").FailedRebuilds+l.Volume("files").FailedRebuilds, "no cordon is lifted on a status from the boot before")
}

func TestMaintenanceEndsOnlyWhenTheCopiesAreRebuilt(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Volumes: []lab.Volume{{Name: "db", AttachedTo: "n1"}}})
	n3 := l.Node("n3")
	afar(t, l, 0, "maintenance", "start", "--node", "n3")
	n3.HoldDisk(true)
	n3.Reboot()
	l.Await("n3 has booted", func() bool { return n3.History().Boots == 1 })

	command := startAfar(l, "maintenance", "end", "--node", "n3")
	waits := func() bool { return len(command) == 0 }
	awaitInstanceManager(l, n3)
	l.Hold("the command waits for the disk", 2*time.Second, waits)
	l.PauseRebuilds(true)
	n3.HoldDisk(false)
	n3.AwaitBlocker(ds.ReasonRebuildInProgress, "db")
	l.Hold("the command waits for the rebuild", time.Second, waits)
	l.PauseRebuilds(false)
	ends(t, l, command, 0)
	assert.Equal(t, 3, l.Volume("db").GoodCopies)
}

// With no manager running, every object of Longhorn's is still as it was before the shutdown.
func TestASitesPowerOnSucceedsOnlyOnceLonghornRuns(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Etcd: []string{"n1", "n2", "n3"},
		AllowHarms: []lab.Harm{lab.TwoNodesDown, lab.QuorumLost, lab.VolumeOffline},
		Apps:       []lab.App{{Name: "web", Node: "n2", Volume: "files"}}, Volumes: []lab.Volume{{Name: "files"}}})
	afar(t, l, 0, "shutdown", "--all", "--yes")
	for _, n := range l.Nodes() {
		n.AwaitOff()
		n.HoldManager(true)
	}
	for _, n := range l.Nodes() {
		n.PowerOn()
	}
	for _, n := range l.Nodes() {
		l.Await(n.Name+" has booted", func() bool { return n.History().Boots == 1 })
	}
	l.Hold("no node is done", 5*time.Second, func() bool {
		return !slices.ContainsFunc(l.Nodes(), func(n *lab.Node) bool { return n.Status().Phase == ds.Idle })
	})

	for _, n := range l.Nodes() {
		n.HoldManager(false)
	}
	for _, n := range l.Nodes() {
		n.AwaitPhase(ds.Idle)
		assert.True(t, n.RunsInstanceManager(), n.Name)
		assert.Equal(t, "Succeeded", history(t, n)[0].Outcome)
	}
	l.Await("web runs on all its copies", func() bool { return len(l.ReadyPods("web", "")) == 1 && l.Volume("files").GoodCopies == 3 })
	l.AwaitNoMarks()
}

func TestAnEvictedPodsVolumeHasAnotherOwnerBeforeTheNodeGoes(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"},
		Apps:    []lab.App{{Name: "web", Node: "n3", Volume: "files"}, {Name: "queue", Node: "n3", Volume: "jobs", StatefulSet: true}},
		Volumes: []lab.Volume{{Name: "files"}, {Name: "jobs"}}})
	n3 := l.Node("n3")
	l.PauseAttachments(true)
	n3.OrderShutdown()
	l.Await("both are detached", func() bool { return l.Volume("files").AttachedTo+l.Volume("jobs").AttachedTo == "" })
	n3.HoldUp(3 * time.Second)

	l.PauseAttachments(false)
	n3.AwaitOff()
	assert.NotContains(t, []string{l.Volume("files").Owner, l.Volume("jobs").Owner}, "n3")
	l.Await("both pods run elsewhere", func() bool { return len(l.ReadyPods("web", "")) == 1 && len(l.ReadyPods("queue", "")) == 1 })
}

// The node stays off for long enough to be called not Ready, which is when offline rebuilding would fail its copy.
func TestACopyOfADetachedVolumeKeepsItsOriginal(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Config: "storage: {lastCopy: copy}",
		Volumes: []lab.Volume{{Name: "cold", Copies: onlyOnN3()}}})
	n3 := l.Node("n3")
	n3.OrderShutdown()
	n3.AwaitOff()
	n3.Lose()
	l.Hold("both copies stay good", 2*time.Second, func() bool { return l.Volume("cold").GoodCopies == 2 })

	n3.HoldDisk(true)
	n3.PowerOn()
	awaitInstanceManager(l, n3)
	l.Hold("none is deleted before the original's disk is ready", 2*time.Second, func() bool { return l.Volume("cold").GoodCopies == 2 })
	n3.HoldDisk(false)
	settled(l, n3, 1)
	l.Await("the extra copy is gone", func() bool { return len(l.Volume("cold").Copies) == 1 })
	cold := l.Volume("cold")
	assert.Equal(t, onlyOnN3(), cold.Copies)
	assert.Equal(t, 1, cold.Replicas)
	assert.EqualValues(t, "ignored", cold.OfflineRebuilding)
}
