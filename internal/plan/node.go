package plan

import (
	"cmp"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// nodeWriter is the only writer of the Node. It is used only on one that is known to be this host's.
type nodeWriter struct {
	rule.Actor
	state  model.State
	ledger *request.Ledger
	memory *reportMemory
}

// changes is what the activity wants done to the Node, in one patch.
func (w nodeWriter) changes(a activity) model.PatchNode {
	node := w.Cluster.Self
	patch := model.PatchNode{Annotations: map[string]string{}, Labels: map[string]string{}}
	switch {
	case a.cordon == setCordon && !node.Unschedulable: // a cordon that was there before is not the agent's
		patch.Unschedulable = new(true)
		patch.Annotations[model.CordonAnnotation] = w.BootID
	case a.cordon == setTaint && !node.Tainted:
		patch.Tainted = new(true)
		patch.Annotations[model.CordonAnnotation] = w.BootID
	case a.cordon == liftCordon && node.CordonedByAgent():
		patch.Unschedulable = new((w.Op.Retired || w.ledger.StaysCordoned) && node.Unschedulable)
		patch.Annotations[model.CordonAnnotation] = ""
	}
	switch {
	case a.leaveBalancers:
		patch.Labels[model.BalancerLabel] = model.OwnExclusion
	case node.ExcludedByAgent() && w.rejoinsBalancers(a):
		patch.Labels[model.BalancerLabel] = ""
	}
	// Otherwise a taint goes before the node is up, since the DaemonSets that it waits for do not tolerate it.
	if (w.state == model.Idle || w.state.IsReturning()) && node.Tainted != a.keepPodsOff {
		patch.Tainted = new(a.keepPodsOff)
	}
	if avoided := w.steersPodsAway(a); avoided != node.Avoided {
		patch.Avoided = &avoided
	}
	recorded := w.ledger.Annotation != "" && w.ledger.SaveErr == ""
	if recorded && w.ledger.Annotation == node.AnnotatedRequest() {
		patch.Annotations[model.RequestAnnotation] = ""
		patch.Annotations[model.RequestIDAnnotation] = ""
		patch.Annotations[model.UserAnnotation] = ""
	}
	for _, r := range w.Config.Rollouts {
		label := workload.RolloutState(w.Facts, r, a.turn.halted)
		if label != node.Labels[r.StateLabel] {
			patch.Labels[r.StateLabel] = label
		}
	}
	if w.showsNoStatus(a) && node.Annotations[model.StatusAnnotation] != "" {
		patch.Annotations[model.StatusAnnotation] = ""
	}
	return patch
}

// steersPodsAway is true from the node's joining the queue until its cordon. A node that is blocked may stay for days, so it takes pods.
func (w nodeWriter) steersPodsAway(a activity) bool {
	if !slices.Contains(states{model.Waiting, model.Queued, model.Draining}, w.state) || a.cordon != leaveCordon {
		return false
	}
	own := w.TurnOf(w.Self())
	if w.Cluster.Self.Avoided {
		return own.State == model.TurnWaiting || own.Held()
	}
	// The taint is only a preference. Where it is refused, its back-off must not hold up the cordon.
	return own.State == model.TurnWaiting && !w.LastAttempt(model.PatchNode{}).Denied
}

// rejoinsBalancers is true from the uncordon on, and for a node whose peers have all gone. A retired node stays out for as long as its cordon.
func (w nodeWriter) rejoinsBalancers(a activity) bool {
	if w.ledger.StaysCordoned && w.Cluster.Self.Unschedulable {
		return false
	}
	return a.cordon == liftCordon || !drain.MustRestore(w.Facts) || w.Cluster.PeersSynced && !drain.PeerTakesTraffic(w.Facts)
}

// failures is closed while the changes fail. Nothing waits for the news.
func (w nodeWriter) failures(a activity, changes model.PatchNode) rule.Verdict {
	failure := rule.Failure(changes, w.LastAttempt(changes))
	if !changes.IsEmpty() && failure.IsClosed() && a.phase != ds.Complete && w.state != model.Idle {
		return failure
	}
	news := model.PatchNode{OnlyNews: true}
	return rule.Failure(news, w.LastAttempt(news)).AsWarnings()
}

// write makes the changes, and keeps the roster, the status annotation and the report current.
func (w nodeWriter) write(d *Decision, a activity, changes model.PatchNode, members map[string][]model.Node) {
	annotations, groupsToWatch := turn.KeepRoster(w.Facts, members)
	if !d.WatchAll {
		d.WatchMembers = groupsToWatch
	}
	if text := d.Report.Headline(); !w.showsNoStatus(a) && text != w.Cluster.Self.Annotations[model.StatusAnnotation] {
		annotations[model.StatusAnnotation] = text
	}
	news := model.PatchNode{OnlyNews: true, Annotations: annotations, Labels: w.newVersionLabel(d.Status), Report: d.Report}
	d.ReportIsDue = w.patchNode(changes, news, w.goesDown(a))
}

// newVersionLabel is nil while the label is right, or the version has yet to be read.
func (w nodeWriter) newVersionLabel(status ds.DrainStatus) map[string]string {
	running := cmp.Or(status.OS, &ds.OS{}).Running
	isUnread := running == "" && w.Config.Commands[model.RunOSVersion]
	if value := model.LabelValue(running); !isUnread && value != w.Cluster.Self.Labels[model.OSVersionLabel] {
		return map[string]string{model.OSVersionLabel: value}
	}
	return nil
}

// goesDown reports whether the action of some kind of request starts or runs.
func (w nodeWriter) goesDown(a activity) bool {
	for _, kind := range model.Kinds() {
		run := model.Run{Command: kind.Action}
		if kind.Action != "" && (a.queue.Starts(run) || w.Queue.Starts(run) || w.LastAttempt(run).Running) {
			return true
		}
	}
	return false
}

func (w nodeWriter) showsNoStatus(a activity) bool {
	return w.state == model.Idle || a.atWork && a.turn.remove
}
