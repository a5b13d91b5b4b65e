package rule

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// FreshRead says whether a decision's cluster was read past the watches.
type FreshRead struct {
	// State is the state that asks. A read serves only the state that asked for it.
	State     model.State
	Available bool
	Used      bool // Confirm has relied on it
}

// awaitingRead lasts while each decision asks for the read. A decision that does
// not ask may have changed something, so an answer that began before it is void.
type awaitingRead struct {
	Condition
	state model.State
}

// Confirm is open if this decision is made on a fresh read. Otherwise it asks for one.
func (q *Queue) Confirm(scope model.Scope) Verdict {
	if q.HasFreshRead() {
		q.UseFreshRead()
		return Open()
	}
	v := Working(API(), ds.ReasonReading, "confirming with fresh reads")
	if q.writing() {
		return v
	}
	q.AwaitedRead = fmt.Sprint(q.fresh.State, "@", q.clock.Since(awaitingRead{state: q.fresh.State}))
	v.Add(q.EnsureOrBlock(model.Confirm{Scope: scope}, q.AwaitedRead))
	return v
}

// HasFreshRead reports whether this decision is made on a fresh read.
func (q *Queue) HasFreshRead() bool { return q.fresh.Available }

// UseFreshRead notes that the read has borne the watches out.
func (q *Queue) UseFreshRead() { q.fresh.Used = true }

// writing reports whether a write is under way that a fresh read might miss.
func (q *Queue) writing() bool {
	for key, attempt := range q.attempts {
		if attempt.Running && changesWorkloads(key) {
			return true
		}
	}
	return slices.ContainsFunc(q.Steps, func(s model.Step) bool { return changesWorkloads(s.Key()) })
}

// changesWorkloads leaves out the Node, the Lease and NodeOperations: no write to them opens a gate unseen.
func changesWorkloads(key model.StepKey) bool {
	switch key.Verb {
	case model.VerbConfirm, model.VerbPatchNode, model.VerbSetTurn, model.VerbSetOrderStatus:
		return false
	}
	return !key.Verb.OnlyReads() && !key.Verb.OnHost()
}
