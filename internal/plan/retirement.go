package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/timer"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// retireAfter lets the requester see Complete, before the operation ends.
const retireAfter = time.Second

type retirementShown struct{ timer.Key }

func (m *machine) retirementIsDone() bool {
	return m.requests().Purpose() == model.Retirement && m.record.Op.Kind == ds.Drain && m.clock(stateTimers).Lasted(retirementShown{}, retireAfter)
}

// endAsRetired keeps the cordon and Longhorn's eviction for good. The way back only removes the agent's marks.
func (m *machine) endAsRetired(activity) {
	op := m.record.Op
	op.Retired = true
	op.StorageEvicted = false
	op.Disrupted = nil
	request.Spend(m.record, func(r model.Request) bool { return r.Purpose != "" })
	m.setOutcome(model.Succeeded, "the node stays cordoned, and can be deleted")
}
