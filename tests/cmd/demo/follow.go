package main

import (
	"fmt"

	"github.com/zedkube/zedkube/pkg/drainstatus"
)

// percentStep is how far a rebuild gets before its blocker is shown again.
const percentStep = 40

// follower prints what is new in each DrainStatus.
type follower struct {
	out   *screen
	phase drainstatus.Phase
	shown map[blockerState]bool
}

type blockerState struct {
	kind   drainstatus.Kind
	name   string
	reason drainstatus.Reason
	step   int
}

func (f *follower) show(status drainstatus.DrainStatus) {
	if status.Phase == "" { // the node is off
		return
	}
	if status.Phase != f.phase {
		f.phase = status.Phase
		f.out.event(strong, "zedkube", string(status.Phase)+remaining(status.Progress))
	}
	current := map[blockerState]bool{}
	for _, b := range status.Blockers {
		state := blockerState{kind: b.Kind, name: b.Name, reason: b.Reason}
		if b.Percent != nil && b.Kind == drainstatus.KindVolume {
			state.step = *b.Percent / percentStep
		}
		current[state] = true
		if !f.shown[state] && !fleeting(b) {
			f.out.event(waiting, "zedkube", fmt.Sprintf("  %s %s: %s", b.Kind, b.Name, b.Message))
		}
	}
	f.shown = current
}

// fleeting reports whether the blocker is a step of the agent's that the phase's line already tells.
func fleeting(b drainstatus.Blocker) bool {
	return b.Kind == drainstatus.KindPod || b.Reason == drainstatus.ReasonReading || b.Needs == drainstatus.NeedsWork && b.Kind != drainstatus.KindVM
}

func remaining(p drainstatus.Progress) string {
	if p == (drainstatus.Progress{}) {
		return ""
	}
	return fmt.Sprintf(" (rebuilds: %d, VMs: %d, pods: %d)", p.Rebuilds, p.VMs, p.Pods)
}
