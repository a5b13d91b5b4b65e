package rollout

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/gate"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Due lists the drivers that are asked for, and whose outdated pod still runs.
func Due(f gate.Facts) (due []model.Driver) {
	for _, driver := range f.Cluster.Drivers {
		if f.Demand.Rolls(driver.Ref) && driver.Outdated() {
			due = append(due, driver)
		}
	}
	return due
}

// Record notes each driver that is due, so that the node stays cordoned until its new pod is ready.
func Record(f gate.Facts, journal *model.Operation) {
	for _, driver := range Due(f) {
		if !slices.Contains(journal.Drivers, driver.Ref) {
			journal.Drivers = append(journal.Drivers, driver.Ref)
		}
	}
}

// DeleteDue deletes the outdated pods of a drained node. It is open once each is terminating or gone.
func DeleteDue(f gate.Facts, q *rule.Queue) rule.Verdict {
	v := rule.Open()
	for _, driver := range Due(f) {
		v.Add(deletePod(driver, q))
	}
	return v
}

func deletePod(driver model.Driver, q *rule.Queue) rule.Verdict {
	pod := model.Ref{Namespace: driver.Namespace, Name: driver.Pod.Name}
	v := q.EnsureOrBlock(model.RemovePod{Ref: pod, UID: driver.Pod.UID, Force: true}, "driver")
	v.InProgress(rule.About(ds.KindDaemonSet, driver.Ref), ds.ReasonDriverStarting, "deleting its outdated pod "+pod.Name)
	return v
}

type driverStarting struct {
	rule.Condition
	release string
}

type driverHalted struct {
	rule.Condition
	release string
}

// AwaitDrivers is closed until each recorded driver runs its current revision
// and is ready. It also returns the releases that do not become ready.
func AwaitDrivers(f gate.Facts, q *rule.Queue) (halted []string, v rule.Verdict) {
	v = rule.Open()
	for _, r := range f.Config.Rollouts {
		driver := f.Cluster.Driver(r.Ref)
		if !slices.Contains(f.Op.Drivers, r.Ref) || driver.Problem != "" || !driver.Wanted || driver.UpToDate() {
			continue
		}
		if driver.Outdated() {
			// The DaemonSet may have been corrected long after the drain.
			if stillDrained(f.Cluster) {
				v.Add(deletePod(driver, q))
			}
			continue
		}
		subject := rule.About(ds.KindDaemonSet, r.Ref)
		cause := whyHalted(driver, r, f.Clock)
		if cause == "" {
			v.InProgress(subject, ds.ReasonDriverStarting, "its new pod is starting")
			continue
		}
		message := "the new pod of " + r.String() + " does not become ready: " + cause
		halted = append(halted, driver.Release())
		v.Block(subject, ds.ReasonRolloutHalted, message, "correct the DaemonSet or roll it back, and the rollout goes on")
		if f.Clock.Began(driverHalted{release: driver.Release()}) {
			q.Announce(model.WarningEvent("RolloutHalted", message))
		}
	}
	return halted, v
}

func stillDrained(c model.Cluster) bool {
	runsVMs := slices.ContainsFunc(c.Pods, func(pod model.Pod) bool { return pod.Role == model.Launcher })
	return c.Self.Unschedulable && !runsVMs
}

// whyHalted says why the new pod is given up on, or "" while it may still become ready.
func whyHalted(driver model.Driver, r model.Rollout, clock *rule.Clock) string {
	if driver.Pod.Failing != "" && driver.Pod.Revision == driver.Revision {
		return driver.Pod.Failing
	}
	if clock.Lasted(driverStarting{release: driver.Release()}, r.ReadyTimeout) {
		return cmp.Or(driver.Pod.Failing, phrase.Duration(r.ReadyTimeout)+" have passed")
	}
	return ""
}
