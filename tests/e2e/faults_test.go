package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

// busyN3 has a VM to migrate and one to halt.
func busyN3() lab.Site {
	return lab.Site{NoSystemPods: true, Agents: []string{"n3"}, Config: manyReboots, VMs: []lab.VM{{Name: "db", Node: "n3"},
		{Name: "gpu", Node: "n3", Strategy: "None", HostDevice: true}}}
}

func TestAgentIsKilledBeforeAndAfterEachKindOfWrite(t *testing.T) {
	l := start(t, busyN3())
	n3 := l.Node("n3")
	var kills, planned atomic.Int32
	kill := func() {
		n3.CrashAgent()
		kills.Add(1)
	}
	killAround := func(writes ...func(lab.Call) bool) {
		for _, match := range writes {
			n3.API.Inject(lab.Fault{Match: match, Times: 1, Before: kill, Drop: true})
			n3.API.Inject(lab.Fault{Match: match, Skip: 1, Times: 1, After: kill, LoseReply: true})
			planned.Add(2)
		}
	}
	node := lab.On(http.MethodPatch, "/nodes")
	machine := lab.On(http.MethodPatch, "/virtualmachines/")
	killAround(writesLease, node, lab.On(http.MethodPost, "migrations"), machine, lab.On(http.MethodPost, "/eviction"))
	n3.OrderShutdown()
	n3.AwaitOff()
	killAround(writesLease, node, machine)
	n3.PowerOn()
	settled(l, n3, 1)
	l.Await("gpu runs again", func() bool { return l.VM("gpu") == lab.VMHistory{Node: "n3", Stops: 1} })
	assert.Equal(t, planned.Load(), kills.Load())
	assert.Equal(t, 1, l.VM("db").Attempts)
	assert.Equal(t, []lab.Action{lab.Shutdown}, n3.History().Actions)
}

func TestPowerCutsAnswerTheRequestAndLeaveNoMark(t *testing.T) {
	l := start(t, busyN3())
	n3 := l.Node("n3")
	cut := func() {
		n3.PullPlug()
		n3.PowerOn()
	}
	for i, write := range []func(lab.Call) bool{writesLease, lab.On(http.MethodPost, "migrations"), lab.On(http.MethodPatch, "/virtualmachines/")} {
		l.Await("both VMs run", func() bool { return l.VM("gpu").Node != "" && l.VM("db").Node != "" && !l.VM("db").Migrating })
		if i == 1 && l.VM("db").Node != "n3" {
			l.Migrate("db", "n3")
			l.Await("db is back", func() bool { return l.VM("db").Node == "n3" })
		}
		n3.API.Inject(lab.Fault{Match: write, Times: 1, After: cut, LoseReply: true})
		n3.OrderReboot()
		settled(l, n3, i+1)
		n3.AwaitWarning(ds.ReasonUnexpectedBoot, "n3")
		assert.Equal(t, "Interrupted", history(t, n3)[0].Outcome)
	}
	l.Await("gpu runs again", func() bool { return l.VM("gpu").Node == "n3" })
	assert.Empty(t, n3.History().Actions, "one request is at most one boot")
}

func TestDrainOutlastsAFailingAPI(t *testing.T) {
	l := start(t, lab.Site{Agents: []string{"n3"}, VMs: []lab.VM{{Name: "db", Node: "n3"}}, Apps: []lab.App{{Name: "web", Node: "n3"}}})
	n3 := l.Node("n3")
	n3.API.RotateKubeconfig()
	allowReads := n3.API.Inject(lab.Fault{Match: lab.On(http.MethodGet, "/replicas"), Status: http.StatusForbidden})
	allowCordon := n3.API.Inject(lab.Fault{Match: lab.On(http.MethodPatch, "/nodes"), Status: http.StatusForbidden})
	eviction := lab.On(http.MethodPost, "/eviction")
	for _, fault := range []lab.Fault{
		{Match: lab.On(http.MethodGet, "/pods"), Delay: 3 * time.Second},
		{Match: func(c lab.Call) bool { return c.IsWatch() && lab.On("", "/engines")(c) }, Status: http.StatusGone},
		{Match: writesLease, Status: http.StatusConflict},
		{Match: writesLease, Skip: 1, LoseReply: true},
		{Match: eviction, Status: http.StatusTooManyRequests},
		{Match: eviction, Skip: 1, LoseReply: true},
	} {
		fault.Times = 1
		n3.API.Inject(fault)
	}
	l.SetKubeVirtWebhookDown(true)
	n3.OrderReboot()
	l.Await("the forbidden read is named", func() bool {
		return slices.ContainsFunc(n3.Status().Blockers, func(b ds.Blocker) bool { return b.Reason == ds.ReasonReadFailed }) &&
			n3.API.Count(func(c lab.Call) bool { return c.Method == http.MethodGet && c.Status == http.StatusForbidden }) > 0
	})
	assert.Zero(t, n3.API.Count(writesLease))
	allowReads()
	l.Await("the turn is taken", func() bool { return n3.Status().HasTurn })
	n3.AwaitBlocker(ds.ReasonWriteFailed, "")
	allowCordon()
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonMigrationFailed, "db").Message, "webhook")

	t.Log("someone lifts the cordon, and then deletes the Node")
	l.PauseMigrations(true)
	n3.Cordon(false)
	l.Await("the cordon is put back", func() bool {
		h := n3.History()
		return h.Cordoned && !h.FreedAt.IsZero()
	})
	uid := n3.Object().UID
	n3.Delete()
	l.Await("the new Node is cordoned", func() bool {
		o := n3.Object()
		return o.UID != uid && o.Spec.Unschedulable
	})

	n3.API.Inject(lab.Fault{Match: lab.On(http.MethodPost, "migrations"), Times: 1, LoseReply: true})
	l.SetKubeVirtWebhookDown(false)
	l.PauseMigrations(false)
	l.Await("db has moved", func() bool { return l.VM("db").Migrations == 1 })
	settled(l, n3, 1)
	assert.Equal(t, 1, l.VM("db").Attempts)
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
}

func TestSilentWatchesNeitherMisleadNorHang(t *testing.T) {
	l := start(t, lab.Site{NoSystemPods: true, Agents: []string{"n3"},
		Config:  "hooks: {beforeAction: {command: [sh, -c, 'until [ -e go ]; do sleep 0.1; done']}}",
		Volumes: []lab.Volume{{Name: "db", AttachedTo: "n1", Stalled: true}}})
	n3 := l.Node("n3")
	n3.OrderReboot()
	n3.AwaitBlocker(ds.ReasonHookRunning, "beforeAction")
	n3.API.StrandWatches()
	n3.Annotate("zedkube.io/hold", "unseen")
	l.FailCopy("db", "n2")
	n3.WriteFile("go", "")
	n3.AwaitBlocker(ds.ReasonHeld, "n3")
	n3.AwaitBlocker(ds.ReasonRebuildDue, "db")
	assert.Empty(t, n3.History().Actions)

	n3.API.StrandWatches()
	cli(t, n3, 0, "cancel", "--no-wait")
	l.Await("the cordon is lifted", func() bool { return !n3.History().Cordoned })
}

func TestDamagedStateIsExplainedAndCleanedUpAfter(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	const record = "state/record-2.json"
	second := n3.CLI("run")
	assert.Equal(t, 1, second.ExitCode)
	assert.Contains(t, second.Stderr, "another zedkube agent")

	t.Log("the copy in the cluster stands in for a record that is lost")
	cli(t, n3, 0, "drain")
	n3.KillAgent()
	n3.RemoveFile(record)
	n3.StartAgent()
	n3.AwaitPhase(ds.Complete)
	assert.True(t, n3.History().Cordoned)

	t.Log("without either, the marks are cleaned up")
	n3.KillAgent()
	n3.WriteFile(record, `{"version": 2, "oper`)
	require.Zero(t, kubectlAfar(l, "delete", "lease", "zedkube-record-n3", "-n", "kube-system").ExitCode)
	n3.StartAgent()
	l.AwaitNoMarks()
	n3.AwaitPhase(ds.Idle)
	assert.Equal(t, "Interrupted", history(t, n3)[0].Outcome)
	n3.AwaitWarning(ds.ReasonStateLost, "stateDir")

	blockStateDir(t, n3)
	n3.OrderReboot()
	n3.AwaitBlocker(ds.ReasonStateUnwritten, "stateDir")
	assert.Contains(t, n3.CLI("drain").Stderr, "cannot be recorded")
	assert.False(t, n3.History().Cordoned)
	n3.RemoveFile("state")
	settled(l, n3, 1)
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)

	const newer = `{"version": 99, "operation": "something new"}`
	n3.KillAgent()
	n3.WriteFile(record, newer)
	n3.StartAgent()
	assert.Contains(t, n3.AwaitBlocker(ds.ReasonStateLost, "stateDir").Message, "newer zedkube")
	assert.Equal(t, newer, readFile(t, n3, record))
}

func TestActionThatHangsTimesOut(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}, Config: "actions: {timeout: 3s}"})
	n3 := l.Node("n3")
	n3.SetOutcome(lab.Reboot, lab.Hangs)
	n3.OrderReboot()
	l.Await("the action has failed", func() bool { return n3.Status().Failure != nil })
	failure := n3.Status().Failure
	assert.Equal(t, ds.ReasonActionFailed, failure.Reason)
	assert.Contains(t, failure.Message, "3s")
	l.AwaitNoMarks()
	assert.Empty(t, n3.History().Actions, "it was killed")
}

func TestALateRebootFindsTheNodeDrained(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}, Config: "actions: {timeout: 3s}"})
	n3 := l.Node("n3")
	n3.SetOutcome(lab.Reboot, lab.DoesNothing)
	n3.OrderReboot()
	n3.AwaitBlocker(ds.ReasonActionOverdue, "reboot")
	assert.True(t, n3.History().Cordoned)
	n3.PullPlug()
	n3.PowerOn()
	settled(l, n3, 1)
	assert.Nil(t, n3.Status().Failure)
	assert.Equal(t, []lab.Action{lab.Reboot}, n3.History().Actions)
}

func TestACancelFromAfarThatIsTooLateFails(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}, Config: "actions: {timeout: 10m}"})
	n3 := l.Node("n3")
	n3.SetOutcome(lab.Reboot, lab.DoesNothing)
	n3.OrderReboot()
	l.Await("the reboot has run", func() bool { return len(n3.History().Actions) > 0 })
	l.Await("the report has the request", func() bool { return strings.Contains(afar(t, l, 0, "status", "--all", "-o", "json"), `"requests"`) })
	assert.Contains(t, afar(t, l, 1, "cancel", "--node", "n3", "--no-wait"), "too late")
	assert.True(t, n3.History().Cordoned)
}
