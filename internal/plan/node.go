package plan

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/workload"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// patchNode makes the Node what the activity wants, in one patch.
func (m *machine) patchNode(a activity) rule.Verdict {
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
		patch.Unschedulable = new(m.record.Op.Retired && node.Unschedulable)
		patch.Annotations[model.CordonAnnotation] = ""
	}
	// Otherwise a taint goes before the node is up, since the DaemonSets that it waits for do not tolerate it.
	if (m.isIn(model.Idle) || m.isReturning()) && node.Tainted != a.keepPodsOff {
		patch.Tainted = new(a.keepPodsOff)
	}
	recorded := m.record.Annotation != "" && m.in.SaveErr == ""
	if recorded && m.record.Annotation == node.Annotations[model.RequestAnnotation] {
		patch.Annotations[model.RequestAnnotation] = ""
	}
	for _, r := range m.in.Config.Rollouts {
		label := workload.RolloutState(m.facts(), r, a.turn.halted)
		if label != node.Labels[r.StateLabel] {
			patch.Labels[r.StateLabel] = label
		}
	}

	text := m.statusAnnotation(a)
	if text != node.Annotations[model.StatusAnnotation] && (!isEmpty(patch) || m.statusIsDue(text, a.phase)) {
		patch.Annotations[model.StatusAnnotation] = text
	}
	if isEmpty(patch) {
		return rule.Open()
	}
	result := m.common.EnsureOrBlock(patch, node.ResourceVersion)
	if a.phase == ds.Complete || m.isIn(model.Idle) { // nothing waits for this patch
		return rule.Open()
	}
	return result
}

func isEmpty(patch model.PatchNode) bool {
	return patch.Tainted == nil && len(patch.Annotations) == 0 && len(patch.Labels) == 0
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

// statusAnnotation leaves out what changes all the time, such as percentages.
func (m *machine) statusAnnotation(a activity) string {
	if m.isIn(model.Idle) || a.atWork && a.turn.remove {
		return ""
	}
	text := fmt.Sprintf("%s: %s", m.record.Op.Kind, a.phase)
	if blockers := a.verdict.Blockers(); len(blockers) > 0 {
		b := blockers[0]
		text += fmt.Sprintf(": %s %s %s", b.Kind, model.Ref{Namespace: b.Namespace, Name: b.Name}, b.Reason)
	}
	return text
}

// Every watcher of Nodes pays for a write, so the status alone is written at most
// every statusEvery. The first comes sooner, but not for a wait that ends at once.
const (
	statusEvery      = 5 * time.Second
	firstStatusAfter = time.Second
	// A server that is slow to take the write is spared the next one for that many times as long, up to longestStatusDelay.
	statusDelayTimesLatency = 20
	longestStatusDelay      = 30 * time.Second
)

type statusOutdated struct {
	rule.Condition
	written string
}

func (m *machine) statusIsDue(text string, phase ds.Phase) bool {
	if text == "" || phase == ds.Complete {
		return true
	}
	written := m.self().Annotations[model.StatusAnnotation]
	delay := statusEvery
	if written == "" {
		delay = firstStatusAfter
	}
	delay = max(delay, min(statusDelayTimesLatency*m.lastAttempt(model.PatchNode{}).Took(), longestStatusDelay))
	return m.clock(agentTimers).Lasted(statusOutdated{written: written}, delay)
}
