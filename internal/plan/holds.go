package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/config/window"
	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// clockCheck is how often a wait for the wall clock looks whether it has jumped.
const clockCheck = time.Minute

// checkHolds lists the reasons not to go that have nothing to do with the drain itself.
func (d *decider) checkHolds() {
	d.checkRecord()
	d.checkWindows()
	d.checkRebootLimit()
	d.checkAlerts()
	if d.Cluster.AllSynced {
		d.checkHoldMarks()
		d.checkMustFinish()
	}
}

func (d *decider) checkRecord() {
	if d.Unsaved != "" {
		d.reportUnsaved(d.block)
	}
}

// reportUnsaved says it as a blocker, or as a warning while nothing waits.
func (d *decider) reportUnsaved(as func(b ds.Blocker, reason ds.Reason, message, remedy string)) {
	as(about(ds.KindFile, Ref{Name: "stateDir"}), ds.ReasonStateUnwritten,
		"the record cannot be written: "+d.Unsaved, "free some space in stateDir, or make it writable")
}

func (d *decider) checkWindows() {
	if len(d.Config.Windows) == 0 || d.overrides().SkipWindow {
		return
	}
	subject := about(ds.KindWindow, Ref{Name: "windows"})
	d.wakeIn(clockCheck)
	// No release is older than this, so an earlier date is a clock that has not been set.
	if d.now.Wall.Year() < 2025 {
		d.block(subject, ds.ReasonClockNotSet, "the clock says "+stamp(d.now.Wall), "set the clock, or ask with --skip-window")
		return
	}
	open, change := window.Open(d.Config.Windows, d.now.Wall)
	if !change.IsZero() {
		d.wakeIn(change.Sub(d.now.Wall))
	}
	if !open {
		d.block(subject, ds.ReasonWindowClosed, "the next maintenance window opens at "+stamp(change), "wait, or ask with --skip-window")
	}
}

func (d *decider) checkRebootLimit() {
	limit, period, past := d.Config.RebootCount, d.Config.RebootPeriod, d.rec.Reboots
	if limit == 0 || len(past) < limit || !d.asked(restarts) {
		return
	}
	// If the clock has gone back, all that is sure is that this boot came after it.
	age := max(d.now.Wall.Sub(past[len(past)-limit]), d.now.Up-d.rec.BootUp)
	if age < period {
		d.wakeIn(min(period-age, clockCheck))
		d.block(aboutNode(d.self.Name), ds.ReasonRebootLimit,
			fmt.Sprintf("it has rebooted %s within %s; the next is allowed in %s", count(limit, "time", "times"), short(period), short(period-age)),
			"find what keeps asking, or raise rebootLimit")
	}
}

// checkAlerts holds only the start, since a drain sets off alerts of its own.
func (d *decider) checkAlerts() {
	if !d.Config.CheckAlerts || d.rec.Op.Stage != Waiting {
		return
	}
	if !d.Alerts.Known || d.Alerts.Err != "" {
		d.block(about(ds.KindAlert, Ref{Name: "prometheus"}), ds.ReasonAlertsUnknown,
			"the alerts are unknown: "+cmp.Or(d.Alerts.Err, "Prometheus has not answered yet"), "check holds.prometheus.url")
		return
	}
	for _, name := range d.Alerts.Firing {
		d.block(about(ds.KindAlert, Ref{Name: clip(name)}), ds.ReasonAlertFiring, "the alert is active", "resolve it, or add it to holds.prometheus.ignore")
	}
}

func (d *decider) checkHoldMarks() {
	check := func(n Node, key, what string) {
		if why, held := n.Annotations[key]; held {
			d.block(aboutNode(n.Name), ds.ReasonHeld, what+" is on hold: "+cmp.Or(why, "no reason given"),
				fmt.Sprintf("kubectl annotate node %s %s-", n.Name, key))
		}
	}
	check(d.self, HoldAnnotation, "the node")
	check(d.self, SiteHoldAnnotation, "the site")
	for _, peer := range d.Cluster.Peers {
		check(peer, SiteHoldAnnotation, "the site")
	}
}

func (d *decider) checkMustFinish() {
	for _, pod := range d.Cluster.Pods {
		if i := slices.IndexFunc(d.Config.MustFinish, func(s labels.Selector) bool { return s.Matches(pod.Labels) }); i >= 0 {
			d.block(about(ds.KindPod, pod.Ref), ds.ReasonPodMustFinish, "it matches "+d.Config.MustFinish[i].String(), "let it finish, or delete it")
		}
	}
}
