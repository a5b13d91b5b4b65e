package plan

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rollout"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// patchNode makes the Node what the activity wants, in one patch.
func (m *machine) patchNode(a activity) verdict.Verdict {
	node := m.self()
	patch := model.PatchNode{Annotations: map[string]string{}, Labels: map[string]string{}}
	switch {
	case a.cordon == setCordon && !node.Unschedulable: // a cordon that was there before is not the agent's
		patch.Unschedulable = new(true)
		patch.Annotations[model.CordonAnnotation] = m.in.BootID
	case a.cordon == liftCordon && node.CordonedByAgent():
		patch.Unschedulable = new(false)
		patch.Annotations[model.CordonAnnotation] = ""
	}
	recorded := m.record.Annotation != "" && m.in.SaveErr == ""
	if recorded && m.record.Annotation == node.Annotations[model.RequestAnnotation] {
		patch.Annotations[model.RequestAnnotation] = ""
	}
	for _, r := range m.in.Config.Rollouts {
		label := rollout.StateLabel(m.facts(), r, a.turn.halted)
		if label != node.Labels[r.StateLabel] {
			patch.Labels[r.StateLabel] = label
		}
	}

	patchingAnyway := len(patch.Annotations)+len(patch.Labels) > 0
	text := m.statusAnnotation(a)
	if text != node.Annotations[model.StatusAnnotation] && (patchingAnyway || m.statusIsDue(text, a.phase)) {
		patch.Annotations[model.StatusAnnotation] = text
	}
	if len(patch.Annotations)+len(patch.Labels) == 0 {
		return verdict.Open()
	}
	result := m.common.EnsureOrBlock(patch, node.ResourceVersion)
	if a.phase == ds.Complete || m.isIn(model.Idle) { // nothing waits for this patch
		return verdict.Open()
	}
	return result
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
)

type statusOutdated struct {
	timer.Key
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
	return m.clock(agentTimers).Lasted(statusOutdated{written: written}, delay)
}
