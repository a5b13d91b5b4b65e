package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// moment is one pass of the agent's loop.
type moment struct {
	BootID string
	Status ds.DrainStatus
	Device model.Device
}

func idle() *moment {
	return &moment{
		BootID: "boot-1",
		Status: ds.DrainStatus{Node: "n1", Phase: ds.Idle, OS: &ds.OS{Running: "1.0"}},
		Device: model.Device{Known: true, Reboot: new(uint32(7)), Shutdown: new(uint32(3))},
	}
}

func (m *moment) ask(operation ds.Operation, phase ds.Phase) {
	m.Status.Requests = []ds.Request{{Source: "controller/" + string(operation), Operation: operation}}
	m.Status.Operation = operation
	m.Status.Phase = phase
}

func (m *moment) update(state ds.UpdateState, running string) {
	m.Device.OSVersion = "2.0"
	m.Device.Activate = true
	m.Device.Image = model.Image{ID: controllertest.ContentTree, SHA256: "abc"}
	m.Status.OS = &ds.OS{Running: running, Wanted: "2.0", State: state, SHA256: "abc"}
}

func (m *moment) reboot() {
	m.BootID += "+"
	m.Status.Requests = nil
	m.Status.Blockers = nil
	m.Status.Phase = ds.Recovering
}

func (m *moment) show(outbox *Outbox) { outbox.Observe(m.BootID, m.Status, m.Device) }

// reporting is a node whose reports are delivered one by one.
type reporting struct {
	*node
	outbox *Outbox
}

func startReporting(t *testing.T) *reporting { return startReportingTo(t, controllertest.Spec) }

func startReportingTo(t *testing.T, dialect controllertest.Dialect) *reporting {
	r := &reporting{node: start(t, dialect)}
	r.requireReboot(7)
	r.restartAgent()
	return r
}

func (r *reporting) restartAgent() {
	r.outbox = NewOutbox(r.stateDir)
	r.outbox.setWatched(true)
}

// tell returns the moment's report, as the controller has understood it.
func (r *reporting) tell(m *moment) controllertest.Report {
	r.t.Helper()
	m.show(r.outbox)
	w := newWatcher(r.session, r.outbox, patience)
	w.send(r.t.Context())
	require.NoError(r.t, w.sendErr)
	return r.controller.LastReport(r.serial)
}

func (r *reporting) lastTree() controllertest.Download {
	downloads := r.controller.Downloads(r.serial)
	return downloads[len(downloads)-1]
}

func TestARebootIsReportedWithItsBlockerAndEchoedAfterTheBoot(t *testing.T) {
	r := startReporting(t)
	m := idle()
	got := r.tell(m)
	assert.True(t, got.Confirms("1.0"))
	assert.Equal(t, "n1 FIRST 0 7 3 2", fmt.Sprint(got.HostName, " ", got.BootReason, " ", got.Restarts, got.Reboot, got.Shutdown, got.Capability))
	assert.True(t, got.BootTime.Before(got.At))

	m.Device.Reboot = new(uint32(8))
	m.ask(ds.Reboot, ds.Blocked)
	m.Status.Blockers = []ds.Blocker{
		{Kind: ds.KindVolume, Name: "db", Message: "its only copy\nis here \xff", Remedy: "add a copy", Needs: ds.NeedsPerson},
		{Kind: ds.KindPod, Name: "web", Message: "it is stopping", Needs: ds.NeedsWork},
	}
	got = r.tell(m)
	assert.Equal(t, "REBOOTING", got.State)
	assert.True(t, got.RebootInProgress)
	assert.Equal(t, 7, got.Reboot)
	const blocker = `Blocked: Volume db: its only copy\nis here \xff`
	assert.Equal(t, blocker, got.Version("1.0").SubStatusText)
	assert.Equal(t, controllertest.Error{Text: blocker, RetryCondition: "add a copy", Severity: "WARNING"}, got.Version("1.0").Error)

	r.restartAgent()
	assert.Equal(t, 7, r.tell(m).Reboot)

	m.ask(ds.Reboot, ds.Complete)
	m.show(r.outbox)
	m.reboot()
	m.Device = model.Device{} // the controller has yet to answer
	r.restartAgent()
	r.tell(m)
	r.restartAgent()
	got = r.tell(m)
	assert.Equal(t, "BOOTING REBOOT_CMD 1 8", fmt.Sprint(got.State, " ", got.BootReason, " ", got.Restarts, got.Reboot))

	m.reboot()
	assert.Equal(t, "UNKNOWN", r.tell(m).BootReason)
}

func TestAShutdownAFailureAndAMaintenanceAreReported(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.ask(ds.Shutdown, ds.EvictingPods)
	assert.Equal(t, "PREPARING_POWEROFF", r.tell(m).State)
	m.ask(ds.Shutdown, ds.Complete)
	assert.Equal(t, "PREPARED_POWEROFF", r.tell(m).State)
	m.Status.Requests = append(m.Status.Requests, ds.Request{Source: "cli", Operation: ds.Shutdown})
	assert.Equal(t, "POWERING_OFF", r.tell(m).State)
	m.reboot()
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
		m.Device.Retry = 4
		m.Status.OS.Cause, m.Status.OS.DownloadedBytes, m.Status.OS.ImageBytes = "why", 1<<30, 4<<30
		report := r.tell(m)
		s := report.Version("2.0")
		tree := r.lastTree()
		got := fmt.Sprintln(s.Activated, s.PartitionState, s.State, s.Status, s.SubStatus, s.Percent, tree.State, tree.Percent, s.Error.Text)
		assert.Equal(t, test.want, strings.Join(strings.Fields(got), " "), test.state)
		assert.Equal(t, controllertest.ContentTree+" abc", tree.UUID+" "+tree.SHA256)
		assert.Equal(t, 4, report.Retry)
		assert.True(t, report.Version(test.running).Activated)
	}

	m := idle()
	m.update(ds.UpdateStaged, "1.0")
	m.Device.Activate = false
	assert.Equal(t, "DOWNLOAD_DONE", r.tell(m).Version("2.0").Status)
}

func TestATreeIsLoadedOnlyOnceItsOwnSumIsVerified(t *testing.T) {
	r := startReporting(t)
	for name, change := range map[string]func(*moment){
		"another image of the version is staged": func(m *moment) { m.Status.OS.SHA256 = "bad" },
		"the node ignores images":                func(m *moment) { m.Status.OS.SHA256 = "" },
		"the update has not begun":               func(m *moment) { m.Status.OS = &ds.OS{Running: "1.0"} },
		"the tree is malformed":                  func(m *moment) { m.Status.OS.SHA256, m.Device.Image.SHA256, m.Device.Image.Problem = "", "", "no sum" },
	} {
		m := idle()
		m.update(ds.UpdateStaged, "1.0")
		change(m)
		r.tell(m)
		assert.Equal(t, "INITIAL 0", fmt.Sprint(r.lastTree().State, " ", r.lastTree().Percent), name)
	}
}

func TestTheFirstReportHasTheVersion(t *testing.T) {
	r := startReporting(t)
	w := newWatcher(r.session, r.outbox, patience)
	m := idle()
	m.Status.OS = nil
	m.show(r.outbox)
	at, due := w.nextSend()
	assert.True(t, due, "a node whose version cannot be read still reports")
	assert.Equal(t, w.started.Add(versionPatience), at)

	idle().show(r.outbox)
	at, _ = w.nextSend()
	assert.Negative(t, time.Until(at))
	w.send(t.Context())
	assert.True(t, r.controller.Reports(r.serial)[0].Confirms("1.0"))
}

func TestThePassingStepsOfARebootAreNoError(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.ask(ds.Reboot, ds.EvictingPods)
	for _, needs := range []ds.Needs{ds.NeedsWork, ds.NeedsTime} {
		m.Status.Blockers = []ds.Blocker{{Kind: ds.KindPod, Name: "web", Message: "it is stopping", Needs: needs}}
		running := r.tell(m).Version("1.0")
		assert.Equal(t, "EvictingPods: Pod web: it is stopping", running.SubStatusText)
		assert.Zero(t, running.Error)
	}
}

func TestARequesterThatRebootsByItselfIsReported(t *testing.T) {
	m := idle()
	m.Status.Operation = ds.Drain
	m.Status.Requests = []ds.Request{{Source: "fleetlock", Operation: ds.Drain, Intent: ds.Reboot}}
	m.Status.Phase = ds.Complete
	r := startReporting(t)
	assert.Equal(t, "REBOOTING", r.tell(m).State)

	m.Status.Requests, m.Status.Phase = nil, ds.Recovering
	assert.Equal(t, "ONLINE", r.tell(m).State, "it has not booted")
	m.reboot()
	assert.Equal(t, "BOOTING", r.tell(m).State)
}

func TestNoFailureHidesAnother(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.update(ds.UpdateFailed, "1.0")
	updateFailure := &ds.Failure{Reason: ds.ReasonUpdateFailed, Message: "the update has failed"}
	m.Status.Failure = updateFailure
	assert.Zero(t, r.tell(m).Version("1.0").Error)

	m.Device.Reboot = new(uint32(8))
	m.Status.Failure = &ds.Failure{Reason: ds.ReasonActionFailed, Message: "no such program"}
	m.Status.Outcomes = []ds.Outcome{{Source: "controller/reboot", Kind: "reboot", Code: ds.CodeFailed, Message: "no such program"}}
	got := r.tell(m)
	assert.Equal(t, controllertest.Error{Text: "no such program", Severity: "ERROR"}, got.Version("1.0").Error)
	assert.Equal(t, "FAILED", got.Version("2.0").Status)

	m.Status.Failure = updateFailure // its retry has failed too
	assert.Equal(t, "the reboot has not been carried out: no such program", r.tell(m).Version("1.0").Error.Text)

	m.Device.Refused, m.Device.Problem = true, &model.Problem{Message: "a replay"}
	assert.Equal(t, "the reboot has not been carried out: no such program; a replay", r.tell(m).Version("1.0").Error.Text)

	m.Device.Refused = false
	m.ask(ds.Reboot, ds.Checking)
	assert.Zero(t, r.tell(m).Version("1.0").Error, "it is tried again")
	m.reboot()
	assert.Zero(t, r.tell(m).Version("1.0").Error, "the boot has done what was ordered")
}

func TestABootOnTheOldVersionIsAFallback(t *testing.T) {
	r := startReporting(t)
	m := idle()
	m.update(ds.UpdateActivated, "1.0")
	r.tell(m)
	m.reboot()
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
	assert.EqualValues(t, 99, oldest.infos[1].ContentTree.Percent)

	for m.Device.Retry = range uint32(1000) {
		m.show(outbox)
	}
	oldest, waiting = outbox.oldest()
	assert.Equal(t, maxWaiting, waiting)
	assert.EqualValues(t, 1000-maxWaiting, oldest.infos[0].Device.RetryCounter)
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
		m.ask(ds.Shutdown, ds.EvictingPods)
		m.show(outbox)
		m.ask(ds.Shutdown, ds.Complete)
		m.show(outbox)
		n.controller.SetFault(controllertest.NoFault)
		n.await("the reports arrive", func() bool { return len(states()) == 3 && device().Problem == nil })
		assert.Equal(t, []string{"ONLINE", "PREPARING_POWEROFF", "PREPARED_POWEROFF"}, states())
	})
}

func TestARefusedReportIsNamedAndHoldsUpNoOther(t *testing.T) {
	inBothDialects(t, func(t *testing.T, n *node) {
		n.controller.SetFault(controllertest.RefusesInfo)
		outbox := NewOutbox(n.stateDir)
		idle().show(outbox)
		device := n.watch(outbox)
		n.await("the refusal is named", func() bool { return device().Problem != nil })
		assert.Contains(t, device().Problem.Message, "a report is not delivered: the controller answered 4")
		_, waiting := outbox.oldest()
		assert.Zero(t, waiting)
		n.controller.SetFault(controllertest.NoFault)
		n.await("the latest is sent again", func() bool { return n.controller.LastReport(n.serial).State == "ONLINE" })
	})
}

func TestARefusedConfigIsReportedUntilItIsCorrected(t *testing.T) {
	for config, cause := range map[string]string{
		`{"id": {"version": "1"}, "reboot": {"counter": 8}}`: "refused as a replay",
		`{"baseos": {"base_os_version": "--force"}}`:         "baseos.base_os_version",
	} {
		r := startReportingTo(t, controllertest.Adam)
		w := newWatcher(r.session, r.outbox, patience)
		m := idle()
		errorAfterPoll := func() controllertest.Error {
			w.poll(t.Context())
			m.Device = w.device()
			return r.tell(m).Version("1.0").Error
		}
		r.put(config)
		refusal := errorAfterPoll()
		assert.Contains(t, refusal.Text, cause)
		assert.Equal(t, "ERROR", refusal.Severity)
		assert.NotEmpty(t, refusal.RetryCondition)
		r.put(`{"reboot": {"counter": 8}}`)
		assert.Zero(t, errorAfterPoll())
	}
}

func TestANewEpochRepeatsTheReport(t *testing.T) {
	r := startReporting(t)
	w := newWatcher(r.session, r.outbox, patience)
	idle().show(r.outbox)
	w.send(t.Context())
	w.poll(t.Context())
	at, _ := w.nextSend()
	assert.Greater(t, time.Until(at), patience)

	r.controller.Restore()
	r.setReboot(7)
	w.poll(t.Context())
	at, due := w.nextSend()
	assert.True(t, due)
	assert.Negative(t, time.Until(at))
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
