package plan

import (
	"cmp"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// nodeChanges is what the activity wants done to the Node, in one patch.
func (m *machine) nodeChanges(a activity) model.PatchNode {
	node := m.self()
	patch := model.PatchNode{Annotations: map[string]string{}, Labels: map[string]string{}}
	switch {
	case a.cordon == setCordon && !node.Unschedulable: // a cordon that was there before is not the agent's
		patch.Unschedulable = new(true)
		patch.Annotations[model.CordonAnnotation] = m.in.BootID
	case a.cordon == setTaint && !node.Tainted:
		patch.Tainted = new(true)
		patch.Annotations[model.CordonAnnotation] = m.in.BootID
	case a.cordon == liftCordon && node.CordonedByAgent():
		patch.Unschedulable = new((m.record.Op.Retired || m.ledger.StaysCordoned) && node.Unschedulable)
		patch.Annotations[model.CordonAnnotation] = ""
	}
	switch {
	case a.leaveBalancers:
		patch.Labels[model.BalancerLabel] = model.OwnExclusion
	case node.ExcludedByAgent() && m.rejoinsBalancers(a):
		patch.Labels[model.BalancerLabel] = ""
	}
	// Otherwise a taint goes before the node is up, since the DaemonSets that it waits for do not tolerate it.
	if (m.isIn(model.Idle) || m.isReturning()) && node.Tainted != a.keepPodsOff {
		patch.Tainted = new(a.keepPodsOff)
	}
	if avoided := m.steersPodsAway(a); avoided != node.Avoided {
		patch.Avoided = &avoided
	}
	recorded := m.ledger.Annotation != "" && m.in.SaveErr == ""
	if recorded && m.ledger.Annotation == node.AnnotatedRequest() {
		patch.Annotations[model.RequestAnnotation] = ""
		patch.Annotations[model.RequestIDAnnotation] = ""
		patch.Annotations[model.UserAnnotation] = ""
	}
	for _, r := range m.in.Config.Rollouts {
		label := workload.RolloutState(m.facts(), r, a.turn.halted)
		if label != node.Labels[r.StateLabel] {
			patch.Labels[r.StateLabel] = label
		}
	}
	if m.showsNoStatus(a) && node.Annotations[model.StatusAnnotation] != "" {
		patch.Annotations[model.StatusAnnotation] = ""
	}
	return patch
}

// steersPodsAway is true from the node's joining the queue until its cordon. A node that is blocked may stay for days, so it takes pods.
func (m *machine) steersPodsAway(a activity) bool {
	if !m.isIn(model.Waiting, model.Queued, model.Draining) || a.cordon != leaveCordon {
		return false
	}
	if m.self().Avoided {
		return m.ownTurn().State == model.TurnWaiting || m.ownTurn().Held()
	}
	// The taint is only a preference. Where it is refused, its back-off must not hold up the cordon.
	return m.ownTurn().State == model.TurnWaiting && !m.lastAttempt(model.PatchNode{}).Denied
}

// rejoinsBalancers is true from the uncordon on, and for a node whose peers have all gone. A retired node stays out for as long as its cordon.
func (m *machine) rejoinsBalancers(a activity) bool {
	if m.ledger.StaysCordoned && m.self().Unschedulable {
		return false
	}
	return a.cordon == liftCordon || !m.mustRestore() || m.cluster.PeersSynced && !drain.PeerTakesTraffic(m.facts())
}

// nodeFailures is closed while the changes fail. Nothing waits for the news.
func (m *machine) nodeFailures(a activity, changes model.PatchNode) rule.Verdict {
	failure := rule.Failure(changes, m.lastAttempt(changes))
	if !changes.IsEmpty() && failure.IsClosed() && a.phase != ds.Complete && !m.isIn(model.Idle) {
		return failure
	}
	news := model.PatchNode{OnlyNews: true}
	return rule.Failure(news, m.lastAttempt(news)).AsWarnings()
}

// writeNode makes the changes, and keeps the roster, the status annotation and the report current.
func (m *machine) writeNode(d *Decision, a activity, changes model.PatchNode) {
	annotations, groupsToWatch := turn.KeepRoster(m.facts(), m.in.Members)
	if !d.WatchAll {
		d.WatchMembers = groupsToWatch
	}
	d.Report = new(m.report(d.Status))
	if text := d.Report.Headline(); !m.showsNoStatus(a) && text != m.self().Annotations[model.StatusAnnotation] {
		annotations[model.StatusAnnotation] = text
	}
	d.ReportIsDue = m.patchNode(changes, model.PatchNode{OnlyNews: true, Annotations: annotations, Labels: m.newVersionLabel(d.Status), Report: d.Report}, m.goesDown(a))
}

// newVersionLabel is nil while the label is right, or the version has yet to be read.
func (m *machine) newVersionLabel(status ds.DrainStatus) map[string]string {
	running := cmp.Or(status.OS, &ds.OS{}).Running
	isUnread := running == "" && m.in.Config.Commands[model.RunOSVersion]
	if value := model.LabelValue(running); !isUnread && value != m.self().Labels[model.OSVersionLabel] {
		return map[string]string{model.OSVersionLabel: value}
	}
	return nil
}

// goesDown reports whether the action of some kind of request starts or runs.
func (m *machine) goesDown(a activity) bool {
	for _, kind := range model.Kinds() {
		run := model.Run{Command: kind.Action}
		if kind.Action != "" && (a.queue.Starts(run) || m.common.Starts(run) || m.lastAttempt(run).Running) {
			return true
		}
	}
	return false
}

func (m *machine) showsNoStatus(a activity) bool {
	return m.isIn(model.Idle) || a.atWork && a.turn.remove
}

// cordonOrTaint falls back on the taint if the cordon has been refused twice, as Harvester does with the
// last schedulable node. With a peer at work it does not: Longhorn and the operators of databases go by the cordon.
func (m *machine) cordonOrTaint(mode rule.Mode) cordonChange {
	last := m.lastAttempt(model.PatchNode{})
	refused := last.Failed() && !last.Unreachable && last.Failures >= 2
	isRollout := m.record.Op.Kind == ds.Rollout // its new pod would not tolerate the taint
	if mode.StopsEverything() && !isRollout && !m.self().Unschedulable && (refused || m.self().Tainted) {
		return setTaint
	}
	return setCordon
}
