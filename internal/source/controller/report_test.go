package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// moment is one pass of the agent's loop.
type moment struct {
	plan.Snapshot
	plan.Decision
}

func idle() *moment {
	m := &moment{}
	m.BootID = "boot-1"
	m.Decision.Record = model.Record{BootID: "boot-1", RebootCounter: new(uint32(7)), ShutdownCounter: new(uint32(3))}
	m.Status = ds.DrainStatus{Node: "n1", Phase: ds.Idle, OS: &ds.OS{Running: "1.0"}}
	return m
}

func (m *moment) ask(operation ds.Operation, state model.State, phase ds.Phase) {
	m.Decision.Record.Requests = []model.Request{{Source: "controller/" + string(operation), Operation: operation}}
	m.Decision.Record.Op = &model.Operation{Kind: operation, State: state}
	m.Status.Phase = phase
}

func (m *moment) update(state ds.UpdateState, running string) {
	m.Device = model.Device{OSVersion: "2.0", Image: model.Image{ID: controllertest.ContentTree, SHA256: "abc"}}
	m.Decision.Record.Update.Activate = true
	m.Status.OS = &ds.OS{Running: running, Wanted: "2.0", State: state}
}

func (m *moment) reboot(own bool) {
	m.Snapshot.Record = m.Decision.Record
	m.Decision.Record.EarlierBoots = append(m.Decision.Record.EarlierBoots, m.BootID)
	m.BootID += "+"
	m.Decision.Record.BootID = m.BootID
	m.Decision.Record.OwnReboot = own
	m.Decision.Record.Requests = nil
	m.Decision.Record.Op = &model.Operation{State: model.Recovering, Booted: true}
	m.Status.Phase = ds.Recovering
}

func (m *moment) show(outbox *Outbox) {
	outbox.Observe(m.Snapshot, m.Decision)
	m.Snapshot.Record = m.Decision.Record
}

// reporting is a node whose reports are delivered one by one.
type reporting struct {
	*node
	outbox *Outbox
}

func startReporting(t *testing.T) *reporting {
	n := start(t, controllertest.Spec)
	n.requireReboot(7)
	return &reporting{node: n, outbox: NewOutbox(n.stateDir)}
}

// tell returns the moment's report, as the controller has understood it.
func (r *reporting) tell(m *moment) controllertest.Report {
	r.t.Helper()
	m.show(r.outbox)
	r.outbox.saveBoot()
	s := newSender(r.session, r.outbox, patience)
	s.send(r.t.Context())
	require.NoError(r.t, s.err)
	return r.controller.LastReport(r.serial)
}

func TestARebootIsReportedWithItsBlockerAndEchoedAfterTheBoot(t *testing.T) {
	r := startReporting(t)
	m := idle()
	got := r.tell(m)
	assert.True(t, got.Confirms("1.0"))
	assert.Equal(t, "n1 FIRST 0 7 3 2", fmt.Sprint(got.HostName, " ", got.BootReason, " ", got.Restarts, got.Reboot, got.Shutdown, got.Capability))
	assert.True(t, got.BootTime.Before(got.At))

	m.Decision.Record.RebootCounter = new(uint32(8))
	m.ask(ds.Reboot, model.Waiting, ds.Blocked)
	m.Status.Blockers = []ds.Blocker{
		{Kind: ds.KindPod, Name: "web", Message: "it is stopping", Needs: ds.NeedsWork},
		{Kind: ds.KindVolume, Name: "db", Message: "its only copy\nis here \xff", Remedy: "add a copy", Needs: ds.NeedsPerson},
	}
	got = r.tell(m)
	assert.Equal(t, "REBOOTING", got.State)
	assert.True(t, got.RebootInProgress)
	assert.Equal(t, 7, got.Reboot)
	const blocker = `Blocked: Volume db: its only copy\nis here \xff`
	assert.Equal(t, blocker, got.Version("1.0").SubStatusText)
	assert.Equal(t, controllertest.Error{Text: blocker, RetryCondition: "add a copy", Severity: "WARNING"}, got.Version("1.0").Error)

	r.outbox = NewOutbox(r.stateDir) // the agent restarts
	assert.Equal(t, 7, r.tell(m).Reboot)

	m.reboot(true)
	r.tell(m)
	r.outbox = NewOutbox(r.stateDir)
	got = r.tell(m)
	assert.Equal(t, "BOOTING REBOOT_CMD 1 8", fmt.Sprint(got.State, " ", got.BootReason, " ", got.Restarts, got.Reboot))

	m.reboot(false)
	assert.Equal(t, "UNKNOWN", r.tell(m).BootReason)
}

func TestAShutdownAFailureAndAMaintenanceAreReported(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.ask(ds.Shutdown, model.Draining, ds.EvictingPods)
	assert.Equal(t, "PREPARING_POWEROFF", r.tell(m).State)
	m.ask(ds.Shutdown, model.Drained, ds.Complete)
	assert.Equal(t, "PREPARED_POWEROFF", r.tell(m).State)
	m.ask(ds.Shutdown, model.Acting, ds.Complete)
	assert.Equal(t, "POWERING_OFF", r.tell(m).State)
	m.reboot(false)
	assert.Equal(t, "POWEROFF_CMD", r.tell(m).BootReason)

	m.Device.Maintenance = true
	m.Status.Failure = &ds.Failure{Message: "the drain has timed out"}
	got := r.tell(m)
	assert.Equal(t, "MAINTENANCE_MODE", got.State)
	assert.True(t, got.Maintenance)
	assert.Equal(t, controllertest.Error{Text: "the drain has timed out", Severity: "ERROR"}, got.Version("1.0").Error)
}

func TestEachStateOfAnUpdateIsReported(t *testing.T) {
	tests := []struct {
		state   ds.UpdateState
		running string
		want    string
	}{
		{ds.UpdateDownloading, "1.0", "false unused DOWNLOAD_STARTED DOWNLOADING DOWNLOAD_INPROGRESS 25 DOWNLOAD_STARTED 25"},
		{ds.UpdateStaging, "1.0", "false unused DELIVERED UPDATING UPDATE_INITIALIZING 100 LOADED 100"},
		{ds.UpdateStaged, "1.0", "false unused INSTALLED UPDATING UPDATE_DEFERRED 100 LOADED 100"},
		{ds.UpdateActivated, "1.0", "false updating INSTALLED UPDATING UPDATE_REBOOTING 100 LOADED 100"},
		{ds.UpdateOnTrial, "2.0", "true inprogress INSTALLED UPDATING UPDATE_TESTING 100 LOADED 100"},
		{ds.UpdateConfirmed, "2.0", "true active INSTALLED UPDATED 100 LOADED 100"},
		{ds.UpdateRollingBack, "2.0", "true inprogress INSTALLED FAILED 100 LOADED 100 the update is being rolled back: why"},
		{ds.UpdateRolledBack, "1.0", "false inprogress INSTALLED FAILED 100 LOADED 100 the update has been rolled back: why"},
		{ds.UpdateFailed, "1.0", "false unused INITIAL FAILED 25 INITIAL 25 the update has failed: why"},
	}
	r := startReporting(t)
	for _, test := range tests {
		m := idle()
		m.update(test.state, test.running)
		m.Decision.Record.Update.Retry = 4
		m.Status.OS.Cause, m.Status.OS.DownloadedBytes, m.Status.OS.ImageBytes = "why", 1<<30, 4<<30
		report := r.tell(m)
		s := report.Version("2.0")
		downloads := r.controller.Downloads(r.serial)
		tree := downloads[len(downloads)-1]
		got := fmt.Sprintln(s.Activated, s.PartitionState, s.State, s.Status, s.SubStatus, s.Percent, tree.State, tree.Percent, s.Error.Text)
		assert.Equal(t, test.want, strings.Join(strings.Fields(got), " "), test.state)
		assert.Equal(t, controllertest.ContentTree+" abc", tree.UUID+" "+tree.SHA256)
		assert.Equal(t, 4, report.Retry)
		assert.True(t, report.Version(test.running).Activated)
	}

	m := idle()
	m.update(ds.UpdateStaged, "1.0")
	m.Decision.Record.Update.Activate = false
	assert.Equal(t, "DOWNLOAD_DONE", r.tell(m).Version("2.0").Status)
}

func TestABootOnTheOldVersionIsAFallback(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.update(ds.UpdateActivated, "1.0")
	r.tell(m)
	m.reboot(true)
	m.update(ds.UpdateOnTrial, "") // the version has not been read yet
	assert.Equal(t, "UPDATE", r.tell(m).BootReason)
	m.update(ds.UpdateRolledBack, "1.0")
	got := r.tell(m)
	assert.Equal(t, "FALLBACK", got.BootReason)
	assert.Equal(t, "the node has fallen back from 2.0", got.BootReasonText)
}

func TestTheQueueIsBoundedAndKeepsTheNewest(t *testing.T) {
	outbox := NewOutbox(t.TempDir())
	m := idle()
	m.update(ds.UpdateDownloading, "1.0")
	m.Status.OS.ImageBytes = 100
	for m.Status.OS.DownloadedBytes = range int64(100) {
		m.show(outbox)
	}
	oldest, waiting := outbox.oldest()
	assert.Equal(t, 1, waiting, "progress replaces progress")
	assert.Equal(t, 99, oldest.percent)

	for m.Decision.Record.Update.Retry = range uint32(1000) {
		m.show(outbox)
	}
	oldest, waiting = outbox.oldest()
	assert.Equal(t, maxWaiting, waiting)
	assert.EqualValues(t, 1000-maxWaiting, oldest.retry)
}

func TestReportsOutlastAnOutageInTheirOrder(t *testing.T) {
	inBothDialects(t, func(t *testing.T, n *node) {
		outbox := NewOutbox(n.stateDir)
		m := idle()
		m.show(outbox)
		device := n.watch(outbox)
		states := func() (all []string) {
			for _, r := range n.controller.Reports(n.serial) {
				all = append(all, r.State)
			}
			return slices.Compact(all)
		}
		n.await("the first report", func() bool { return len(states()) > 0 })

		n.controller.SetFault(controllertest.Away)
		n.await("the outage is named", func() bool { return device().Problem != nil })
		assert.Equal(t, n.controller.URL(), device().Problem.Where)
		assert.EqualValues(t, 7, *device().Reboot)
		m.ask(ds.Shutdown, model.Draining, ds.EvictingPods)
		m.show(outbox)
		m.ask(ds.Shutdown, model.Drained, ds.Complete)
		m.show(outbox)
		n.controller.SetFault(controllertest.NoFault)
		n.await("the reports arrive", func() bool { return len(states()) == 3 && device().Problem == nil })
		assert.Equal(t, []string{"ONLINE", "PREPARING_POWEROFF", "PREPARED_POWEROFF"}, states())
	})
}

func TestARefusedReportIsNamedAndHoldsUpNoOther(t *testing.T) {
	n := start(t, controllertest.Spec)
	n.controller.SetFault(controllertest.RefusesInfo)
	outbox := NewOutbox(n.stateDir)
	idle().show(outbox)
	device := n.watch(outbox)
	n.await("the refusal is named", func() bool { return device().Problem != nil })
	assert.Contains(t, device().Problem.Message, "a report is not delivered: the controller answered 422")
	_, waiting := outbox.oldest()
	assert.Zero(t, waiting)
	n.controller.SetFault(controllertest.NoFault)
	n.await("the latest is sent again", func() bool { return n.controller.LastReport(n.serial).State == "ONLINE" })
}

func TestANewEpochRepeatsTheReport(t *testing.T) {
	r := startReporting(t)
	w := &watcher{session: r.session, sender: newSender(r.session, r.outbox, patience), interval: patience}
	idle().show(r.outbox)
	w.sender.send(t.Context())
	w.poll(t.Context())
	delay, _ := w.sender.next()
	assert.Greater(t, delay, patience)

	r.controller.Restore()
	r.setReboot(7)
	w.poll(t.Context())
	delay, due := w.sender.next()
	assert.True(t, due)
	assert.Negative(t, delay)
}

func TestAnAgentThatStartsInAnOutageKnowsItsUUIDAndKeepsPower(t *testing.T) {
	n := start(t, controllertest.Spec)
	n.requireReboot(7)
	n.controller.Close()
	device := n.watch(NewOutbox(n.stateDir))
	n.await("the outage is named", func() bool { return device().Problem != nil })
	got := device()
	assert.Contains(t, got.Problem.Message, "cannot be reached")
	got.Problem = nil
	assert.Equal(t, model.Device{UUID: n.uuid, ShutdownKeepsPower: true}, got)
}
