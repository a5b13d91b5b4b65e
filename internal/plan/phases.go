package plan

import (
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// timePhase keeps track of how long the operation spends in each phase.
func (m *machine) timePhase(phase ds.Phase) {
	op := m.record.Op
	if op == nil || op.Times.Phase == phase {
		return
	}
	bookPhase(&op.Times, m.now.Up-op.Times.Up)
	op.Times.Phase = phase
	op.Times.Since = m.now.Wall.UTC()
	op.Times.Up = m.now.Up
}

// bookPhase ends the current phase, and adds the time that it took to its total.
func bookPhase(times *model.PhaseTimes, took time.Duration) {
	if times.Phase == "" {
		return
	}
	i := slices.IndexFunc(times.Past, func(t ds.Timing) bool { return t.Phase == times.Phase })
	if i < 0 {
		i = len(times.Past)
		times.Past = append(times.Past, ds.Timing{Phase: times.Phase})
	}
	milliseconds := int64(times.Past[i].Seconds*1000) + took.Milliseconds()
	times.Past[i].Seconds = float64(milliseconds) / 1000
	times.Phase = ""
}
