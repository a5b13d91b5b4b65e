package plan

import (
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// knowledge is how much of the cluster a state's handler goes by.
type knowledge int

const (
	wholeCluster knowledge = iota
	nodesAndLease
	nothing
)

// traits are what the rest of the machine needs to know about a state.
type traits struct {
	handler func(*machine) (activity, trigger)
	// needs must be synced, or whileUnreadable stands in for the handler.
	needs knowledge
	// drainIsOver is set from the last check up to the boot. The guard is lifted then.
	drainIsOver bool
	// heedsAlerts is set before a drain, but not in one: it sets off alerts of its own.
	heedsAlerts bool
}

func traitsOf(state model.State) traits {
	switch state {
	case model.Idle:
		return traits{handler: (*machine).idle, needs: nothing}
	case model.Waiting:
		return traits{handler: (*machine).waiting, heedsAlerts: true}
	case model.Queued:
		return traits{handler: (*machine).queued, needs: nothing, heedsAlerts: true}
	case model.Draining:
		return traits{handler: (*machine).draining}
	case model.Preparing:
		return traits{handler: (*machine).preparing}
	case model.Confirming, model.Reconfirming:
		return traits{handler: (*machine).confirming, drainIsOver: true}
	case model.Drained, model.InMaintenance:
		return traits{handler: (*machine).drained, drainIsOver: true}
	case model.Leaving:
		return traits{handler: (*machine).leaving, needs: nodesAndLease, drainIsOver: true}
	case model.Skipping:
		return traits{handler: (*machine).skipping, needs: nothing, drainIsOver: true}
	case model.Hurrying:
		return traits{handler: (*machine).hurrying, needs: nothing, drainIsOver: true}
	case model.Acting:
		return traits{handler: (*machine).acting, needs: nothing, drainIsOver: true}
	case model.Acted:
		return traits{handler: (*machine).acted, needs: nothing, drainIsOver: true}
	case model.Pausing, model.BackingOut, model.Recovering:
		return traits{handler: (*machine).returning, heedsAlerts: true}
	}
	return traits{}
}

func (m *machine) state() model.State {
	if m.record.Op == nil {
		return model.Idle
	}
	return m.record.Op.State
}

func (m *machine) traits() traits { return traitsOf(m.state()) }

func (m *machine) isIn(states ...model.State) bool { return slices.Contains(states, m.state()) }

func (m *machine) isReturning() bool {
	return m.isIn(model.Pausing, model.BackingOut, model.Recovering)
}

// irrevocable reports whether something has started that cannot be called back:
// the reboot or shutdown command, or an activation that still runs.
func (m *machine) irrevocable() bool {
	rebootStarted := m.isIn(model.Hurrying) && m.record.Op.RebootStarted
	return m.isIn(model.Acting, model.Acted) || rebootStarted || m.lastAttempt(model.Run{Command: model.RunActivate}).Running
}

// mayBeActing reports whether the host may go down at any moment: a requester has
// been answered, or the agent has started its action. Nobody acts on the answer to
// a shutdown that has since been outranked.
func (m *machine) mayBeActing() bool {
	op := m.record.Op
	standsAnswered := func(r model.Request) bool {
		operation := r.Kind.Traits().Operation
		return request.Answered(r) && (operation == ds.Drain || operation == op.Kind)
	}
	return m.requests().Any(standsAnswered) || op.ActionUptime != 0 || op.RebootStarted
}
