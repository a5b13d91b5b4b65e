package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (h *Host) install(release bool) {
	h.runsRelease = release
	if h.powered {
		h.StartAgent()
	}
}

func TestAgentsOfBothReleasesShareASiteAndEachOthersRecords(t *testing.T) {
	for seed := range uint64(20 * *seedFactor) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newSite(t, randomSetup(seed, 3+int(seed%2)))
			for i, h := range w.Hosts {
				h.install(i%2 == 0)
			}
			// The storm restarts agents all the time, so each of these is an upgrade or a rollback in mid-operation.
			for i := range 15 {
				w.alarm(time.Duration(i)*10*tick, func() {
					h := w.Hosts[w.random.IntN(len(w.Hosts))]
					h.runsRelease = !h.runsRelease
				})
			}
			w.storm()
			w.finish(t)
			for _, h := range w.Hosts {
				assert.LessOrEqual(t, h.reboots, 1, "reboots of %s", h.Name)
				assert.Positive(t, h.boots, "boots of %s", h.Name)
			}
		})
	}
}

func TestAnOrderWaitsForANodeThatRunsTheRelease(t *testing.T) {
	w := newSite(t, setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1})
	old := w.Hosts[1]
	old.install(true)
	status := w.orderAll(model.Request{Operation: ds.Reboot})
	w.Run(5 * time.Minute)
	assert.Equal(t, "1 pending, 2 succeeded", status().Message)
	assert.Zero(t, old.boots)

	old.install(false)
	w.finish(t)
	assert.Equal(t, model.OrderSucceeded, status().State)
	assert.Equal(t, []int{1, 1, 1}, []int{w.Hosts[0].reboots, old.reboots, w.Hosts[2].reboots})
}

func TestARollbackInAnOrderedRebootDoesNotRepeatIt(t *testing.T) {
	w := newSite(t, setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, pinned: true})
	n0 := w.Hosts[0]
	n0.runsRelease = true // from its next boot
	w.Orders = append(w.Orders, w.NewOrder("once", model.Request{Operation: ds.Reboot}, n0.Name))
	w.Commit()
	w.finish(t)
	n0.install(false)
	w.finish(t)
	assert.Equal(t, 1, n0.reboots)
	assert.Equal(t, model.OrderFailed, w.Orders[0].Status.State)
	assert.Equal(t, "n0", w.nodeOf("pinned"))
}

func TestTheReleaseWaitsForAPeerInMaintenance(t *testing.T) {
	w := newSite(t, setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1})
	out, old := w.Hosts[0], w.Hosts[1]
	old.install(true)
	out.Submit(model.Command{Request: model.Request{Source: "cli", Operation: ds.Drain, Purpose: model.Maintenance}})
	w.Run(time.Minute)
	w.orderReboot(old)
	out.powerCycle(20 * tick)
	w.Run(5 * time.Minute)
	assert.Equal(t, []string{"n0:TurnHeld"}, Names(old.Seen.Status.Blockers))

	out.Submit(model.Command{GiveBack: true})
	w.finish(t)
	assert.Equal(t, 1, old.reboots)
}

func TestTheReleaseShutsDownWithASiteThatHasADeadline(t *testing.T) {
	w := newSite(t, setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, pinned: true})
	w.Hosts[1].install(true)
	w.Run(time.Second)
	w.orderAll(model.Request{Operation: ds.Shutdown, Deadline: 2 * time.Minute})
	w.orderShutdown(w.Hosts[1])
	require.True(t, w.runUntil(time.Minute, func() bool { return !w.Hosts[0].powered && !w.Hosts[1].powered && !w.Hosts[2].powered }))
	assert.Empty(t, w.virt.killed)
	for _, h := range w.Hosts {
		h.PowerOn()
	}
	w.finish(t)
	assert.Equal(t, "n0", w.nodeOf("pinned"))
}
