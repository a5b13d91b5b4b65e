package plan

import (
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// retireAfter lets the requester see Complete, before the operation ends.
const retireAfter = time.Second

type retirementShown struct{ rule.Condition }

// scopeOfLastRead adds what only a retirement can lose, such as a local volume that has just been made.
func (m *machine) scopeOfLastRead() model.Scope {
	if m.requests().Demand().Retires {
		return model.ScopeAll
	}
	return model.ScopeGates
}

func (m *machine) retirementIsDone() bool {
	return m.requests().Demand().Retires && m.record.Op.Kind == ds.Drain && m.clock(stateTimers).Lasted(retirementShown{}, retireAfter)
}

// endAsRetired keeps the cordon and Longhorn's eviction for good. The way back only removes the agent's marks.
func (m *machine) endAsRetired(activity) {
	op := m.record.Op
	op.Retired = true
	op.StorageEvicted = false
	op.Disrupted = nil
	for _, r := range m.ledger.Where(request.KeepsOut) {
		m.ledger.Close(r, ds.CodeSucceeded, "", "")
	}
	message := "the node stays cordoned, and can be deleted once it has left any quorum group and is stopped"
	if left := m.volumesWithReplicasHere(); len(left) > 0 {
		message += "; these volumes still have a replica on its disks, and are left with one fewer: " + strings.Join(left, ", ")
	}
	m.setOutcome(model.Succeeded, message)
}

func (m *machine) volumesWithReplicasHere() (names []string) {
	for _, volume := range m.cluster.Longhorn.Volumes {
		if volume.HasReplicaOn(m.self().Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}
