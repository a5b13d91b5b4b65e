package plan

import (
	"fmt"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// statusEvery bounds how often the status alone is written to the Node, which every watcher of Nodes pays for.
const statusEvery = 5 * time.Second

// markNode makes the Node what the rules want it to be, in one patch.
func (d *decider) markNode() {
	if !d.Cluster.SelfSynced || d.self.UID == "" {
		return
	}
	patch := PatchNode{Annotations: map[string]string{}, Labels: map[string]string{}}
	switch {
	case d.want.cordon && !d.self.Unschedulable: // a cordon that was there before is not ours
		patch.Unschedulable, patch.Annotations[CordonAnnotation] = new(true), d.BootID
	case d.want.uncordon && d.self.CordonedByAgent():
		patch.Unschedulable, patch.Annotations[CordonAnnotation] = new(false), ""
	}
	if taken := d.rec.Annotation; taken != "" && taken == d.self.Annotations[RequestAnnotation] && d.Unsaved == "" {
		patch.Annotations[RequestAnnotation] = ""
	}
	for _, r := range d.Config.Rollouts {
		if state := d.rolloutState(r); state != d.self.Labels[r.StateLabel] {
			patch.Labels[r.StateLabel] = state
		}
	}
	urgent := len(patch.Annotations)+len(patch.Labels) > 0
	if text := d.statusText(); text != d.self.Annotations[StatusAnnotation] &&
		(urgent || text == "" || d.phase == ds.Complete || d.lasted("status/"+d.self.Annotations[StatusAnnotation], d.statusDelay())) {
		patch.Annotations[StatusAnnotation] = text
	}
	if len(patch.Annotations)+len(patch.Labels) == 0 {
		return
	}
	s := step(patch, d.self.Name, d.self.ResourceVersion)
	if a := d.try(s); a.Failed() && d.phase != ds.Complete && d.rec.Op != nil {
		d.reportFailure(s, a)
	}
}

// statusDelay lets the first word come soon, but not for a wait that ends at once.
func (d *decider) statusDelay() time.Duration {
	if d.self.Annotations[StatusAnnotation] == "" {
		return time.Second
	}
	return statusEvery
}

// statusText leaves out what changes all the time, such as percentages.
func (d *decider) statusText() string {
	status := d.out.Status
	if d.rec.Op == nil || d.want.dropTurn && d.backAtWork {
		return ""
	}
	text := fmt.Sprintf("%s: %s", status.Operation, status.Phase)
	if len(status.Blockers) > 0 {
		b := status.Blockers[0]
		text += fmt.Sprintf(": %s %s %s", b.Kind, Ref{Namespace: b.Namespace, Name: b.Name}, b.Reason)
	}
	return text
}
