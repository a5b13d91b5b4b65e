package plan

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/request"
)

// The agent is upgraded in the middle of the reboot that it manages, and an OS
// rollback brings the older one back. Agents of the first release know a Stage and
// two flags in place of the State and of Request.Answered. This file translates both ways.

func (m *machine) writeForOlderAgents() {
	op := m.record.Op
	if op == nil {
		return
	}
	op.Stage = m.traits().stage
	op.Granted = op.Outcome == "" && m.mayBeActing()
	op.Cleared = op.Granted && (op.ActionUptime != 0 || !m.requests().Any(request.Unanswered))
}

// readOlderRecord fills in the State of a record that another release has written:
// the first leaves it out, and a later one may have states of its own.
func readOlderRecord(record *model.Record) {
	op := record.Op
	if op == nil || traitsOf(op.State).stage == op.Stage {
		return
	}
	op.State = stateOf(*op)
	if op.Outcome != "" { // the first release leaves its clock running
		resetTimeout(op)
		return
	}
	for i := range record.Requests {
		// Without Cleared, a request has come since Complete was published.
		cameLater := !op.Cleared && i == len(record.Requests)-1
		record.Requests[i].Answered = op.Granted && !cameLater
	}
}

func stateOf(op model.Operation) model.State {
	switch {
	case op.Stage == model.StageWaiting && !op.Inherited:
		return model.Waiting
	case op.Stage == model.StageWaiting, op.Stage == model.StageDraining:
		return model.Draining
	case op.Stage == model.StageLeaving, op.Stage == model.StageDrained && op.StoppedWithSite:
		return model.Leaving
	case op.Stage == model.StageDrained:
		return model.Drained
	case op.Stage == model.StageActing:
		return model.Acting
	case op.Stage == model.StageActed:
		return model.Acted
	case op.Outcome == "":
		return model.Pausing
	case op.Booted || op.Outcome == model.Succeeded:
		return model.Recovering
	}
	return model.BackingOut
}
