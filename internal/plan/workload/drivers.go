package workload

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A rollout restarts the outdated pod of an OnDelete DaemonSet, such as a
// storage or device driver, under the same turn, cordon and gates as a reboot.

// DueDrivers lists the drivers that are asked for, and whose outdated pod still runs.
func DueDrivers(f rule.Facts) (due []model.Driver) {
	for _, driver := range f.Cluster.Drivers {
		if f.Demand.Rolls(driver.Ref) && driver.Outdated() {
			due = append(due, driver)
		}
	}
	return due
}

// DriversToAwait adds each driver that is due to the operation's, so that the node stays cordoned until its new pod is ready.
func DriversToAwait(f rule.Facts) []model.Ref {
	drivers := slices.Clone(f.Op.Drivers)
	for _, driver := range DueDrivers(f) {
		drivers = rule.AppendNew(drivers, driver.Ref)
	}
	return drivers
}

// DeleteDueDrivers deletes the outdated pods of a drained node. It is open once each is terminating or gone.
func DeleteDueDrivers(f rule.Facts, q *rule.Queue) rule.Verdict {
	v := rule.Open()
	for _, driver := range DueDrivers(f) {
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

type driverStarting rule.Each[string]
type driverHalted rule.Each[string]

// AwaitDrivers is closed until each recorded driver runs its current revision
// and is ready. It also returns the releases that do not become ready.
func AwaitDrivers(f rule.Facts, q *rule.Queue) (halted []string, v rule.Verdict) {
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
		if f.Clock.Began(driverHalted{Of: driver.Release()}) {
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
	if clock.Lasted(driverStarting{Of: driver.Release()}, r.ReadyTimeout) {
		return cmp.Or(driver.Pod.Failing, phrase.Duration(r.ReadyTimeout)+" have passed")
	}
	return ""
}

// SkipsRollout reports whether a label keeps the node out of the rollout.
func SkipsRollout(node model.Node, r model.Rollout) bool {
	value, labelled := node.Labels[r.SkipLabel]
	return labelled && value != "false"
}

// RolloutNames lists the DaemonSets whose pods the operation restarts.
func RolloutNames(f rule.Facts) (names []string) {
	for _, r := range f.Config.Rollouts {
		if f.Demand.Rolls(r.Ref) || slices.Contains(f.Op.Drivers, r.Ref) {
			names = append(names, r.String())
		}
	}
	return names
}

// RolloutState is the value of the rollout's label on this node, or "" for none.
// halted is what AwaitDrivers has returned.
func RolloutState(f rule.Facts, r model.Rollout, halted []string) string {
	driver := f.Cluster.Driver(r.Ref)
	due := f.Demand.Rolls(r.Ref)
	switch {
	case driver.Problem != "" || !driver.Wanted:
		return ""
	case slices.Contains(halted, driver.Release()):
		return "failed"
	case slices.Contains(f.Op.Drivers, r.Ref):
		return "restarting"
	case due && (f.Op.State == model.Draining || f.Op.State == model.Preparing):
		return "draining"
	case due:
		return "waiting"
	case driver.Outdated() && SkipsRollout(f.Cluster.Self, r):
		return "skipped"
	case driver.Outdated():
		return "outdated"
	}
	return "current"
}
