package plan

import (
	"maps"
	"slices"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (d *decider) foresee(fate Fate, kind ds.Kind, ref Ref, note string) {
	d.out.Forecast = append(d.out.Forecast, Item{Fate: fate, Kind: kind, Ref: ref, Note: clip(note)})
}

// Foresee asks Decide about a request that has not been made. Of the record it
// uses only the past reboots.
func Foresee(s Snapshot, request Request, now Time, _ func(Step) Result) Preview {
	s.Record = Record{BootID: s.BootID, BootUp: now.Up, Reboots: s.Record.Reboots}
	s.Commands, s.Config.Rollouts = []Command{{Request: request}}, nil
	s.Cluster.Self.Annotations = withoutKey(s.Cluster.Self.Annotations, RequestAnnotation)
	decision := Decide(s, now)
	blockers := slices.DeleteFunc(decision.Status.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsWork })
	if text := s.Cluster.Self.Annotations[StatusAnnotation]; text != "" {
		busy := aboutNode(s.Cluster.Self.Name)
		busy.Reason, busy.Message, busy.Remedy = ds.ReasonQueued, "an operation is under way, which this request would join: "+clip(text), peerRemedy
		decision.Status.Warnings = append(decision.Status.Warnings, busy)
	}
	return Preview{
		Node: s.Cluster.Self.Name, Operation: request.Operation, Safe: s.Cluster.AllSynced && len(blockers) == 0, Blockers: blockers,
		Items: append([]Item{}, decision.Forecast...), Warnings: append([]ds.Blocker{}, decision.Status.Warnings...),
	}
}

func withoutKey(m map[string]string, key string) map[string]string {
	m = maps.Clone(m)
	delete(m, key)
	return m
}
