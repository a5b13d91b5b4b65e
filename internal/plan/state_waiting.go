package plan

import (
	"reflect"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/health"
	"github.com/zedkube/zedkube/internal/plan/notice"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// waiting checks every gate without disturbing anything, and then takes the turn.
func (m *machine) waiting() (activity, trigger) {
	a, report := m.assess()
	m.noteFullCheck(report)
	switch {
	case m.isFarBack():
		return a, farBack
	case report.Readiness() != drain.Clear:
		return m.awaitGates(a, report)
	case m.copyFailure().IsClosed():
		a.phase = ds.Blocked
		a.turn.state = model.TurnBlocked
		a.verdict.Add(m.copyFailure())
		return a, stay
	case !m.hasTurn():
		return m.takeTurn(a)
	}
	return a, turnTaken
}

// assess evaluates the gates for a node on its way out, and begins the activity from what they say.
func (m *machine) assess() (activity, drain.Report) {
	a := m.newActivity(ds.Checking)
	report := m.checkGates(a.queue)
	if report.Readiness() == drain.Clear && m.isIn(model.Waiting, model.Draining) {
		report.Preconditions.Add(m.checkHealth(&a, report))
	}
	a.verdict = report.Verdict()
	a.work = report.Work
	a.stopsTimeout = report.StopsTimeout()
	a.turn.shutdown = joinsSiteShutdown(m.requests(), report)
	return a, report
}

// checkHealth is the last gate, so that the check runs only when its answer is acted on at once. The node keeps its place in the queue meanwhile.
func (m *machine) checkHealth(a *activity, report drain.Report) rule.Verdict {
	f := m.gateFacts(gateTimers)
	f.Mode = report.Mode
	a.checksHealth = true
	v := health.CheckBeforeCordon(rule.Actor{Facts: f, Queue: a.queue})
	if v.IsUnknown() && !m.ownTurn().Held() {
		a.turn.state = model.TurnWaiting
	}
	return v
}

// joinsSiteShutdown is false for a node on hold, for which its peers must not wait with everything stopped.
func joinsSiteShutdown(requests request.Set, report drain.Report) bool {
	return requests.StaysDown() && report.Holds.IsOpen()
}

func (m *machine) takeTurn(a activity) (activity, trigger) {
	a.phase = ds.WaitingForTurn
	a.turn.state = model.TurnHolding
	a.verdict.InProgress(rule.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonQueued, "taking the turn")
	return a, stay
}

// pauseAfter keeps a flicker between two watches from undoing a drain.
const pauseAfter = 3 * time.Second

type blockedInMidDrain struct{ rule.Condition }

// awaitGates waits for the gates, and moves nothing. A drain that has begun pauses,
// so that a node that cannot go neither holds the turn nor withholds its capacity.
func (m *machine) awaitGates(a activity, report drain.Report) (activity, trigger) {
	readiness := report.Readiness()
	switch readiness {
	case drain.Blocked:
		a.phase = ds.Blocked
	case drain.NoRoom:
		a.phase = ds.WaitingForTurn
	default:
		return a, stay
	}

	undisturbed := m.isIn(model.Waiting) && !m.mustRestore()
	switch {
	case undisturbed:
		a.turn.state = placeInQueue(readiness)
		announced := m.record.Op.Stall.RetryUptime > m.now.Up // as a stall
		if readiness == drain.Blocked && !announced {
			m.announceBlocked(a)
		}
	case m.mayBeActing() || m.irrevocable(): // no workload may come back to a node that may go down
		if m.record.Op.Cordoned {
			a.cordon = cordonOrTaint(m.facts(), report.Mode)
		}
	case m.clock(stateTimers).Lasted(blockedInMidDrain{}, pauseAfter):
		return a, blocked
	default:
		a.aboutToPause = true
	}
	return a, stay
}

// placeInQueue lets other nodes pass one that is blocked.
func placeInQueue(readiness drain.Readiness) model.TurnState {
	if readiness == drain.NoRoom {
		return model.TurnWaiting
	}
	return model.TurnBlocked
}

type (
	blockedBeforeDrain struct{ rule.Condition }
	blockedAnnounced   struct{ rule.Condition }
)

func (m *machine) announceBlocked(a activity) {
	clock := m.clock(stateTimers)
	if !clock.Lasted(blockedBeforeDrain{}, notice.AnnounceAfter) {
		return
	}
	if clock.Began(blockedAnnounced{}) {
		a.queue.Announce(model.WarningEvent("DrainBlocked", a.verdict.MainBlocker()))
	}
}

// lastCheck is the last check of all the gates, if it has found nothing in the way but the lack of a free turn.
type lastCheck struct {
	turn.FullCheck
	operationID string
	requests    request.Set
	vmMemory    int64 // on this node
}

func (m *machine) noteFullCheck(report drain.Report) {
	m.memory.lastCheck = lastCheck{}
	hasWork := m.mustRestore() || len(report.OrphanTurns) > 0
	// Only a node that goes on checking can pass over those that it yields to, should they not come.
	if report.Readiness() == drain.NoRoom && !hasWork && !report.YieldsToOthers {
		m.memory.lastCheck = lastCheck{turn.NewFullCheck(m.facts(), report.Turn), m.record.Op.ID, m.requests(), m.vmMemory()}
	}
}

// isFarBack is false once the requests are no longer those that were checked, or a hold on the host has closed.
func (m *machine) isFarBack() bool {
	last := m.memory.lastCheck
	isCurrent := last.operationID == m.record.Op.ID && reflect.DeepEqual(last.requests, m.requests())
	return !m.in.isPreview && m.awaitsOwnTurn() && isCurrent && m.checkHost(m.hostHolds()).IsOpen() && last.IsFarBack(m.gateFacts(agentTimers))
}

// awaitsOwnTurn is false for a node that stays down, since it must notice when the whole site is shutting down.
func (m *machine) awaitsOwnTurn() bool {
	return m.isIn(model.Waiting, model.Queued) && m.identity == rule.NodeOwn && !m.ownTurn().Held() && !m.requests().StaysDown()
}

func (m *machine) isInQueue() bool {
	return m.awaitsOwnTurn() && m.ownTurn().State == model.TurnWaiting && m.ownTurn().ID == m.record.Op.ID
}

// queued waits far back in the queue, and watches no more than an idle agent.
func (m *machine) queued() (activity, trigger) {
	a := m.newActivity(ds.WaitingForTurn)
	if !m.isFarBack() {
		return a, checkDue
	}
	m.timers.Reset(gateTimers) // what they have timed may end and begin again unseen
	a.stopsTimeout = true
	a.turn.state = model.TurnWaiting
	m.memory.lastCheck.FullCheck, a.verdict = m.memory.lastCheck.Wait(m.cluster.Lease)
	return a, stay
}

// place is this node's entry as it is sorted among the others in the queue, whether or not it has been written yet.
// Only the fields that turn.InQueueOrder reads are set.
func (m *machine) place() model.Turn {
	place := model.Turn{Node: m.self().Name, Since: m.queuedSince(), Stuck: m.memory.stuck}
	place.ServerUpdate = m.self().IsControlPlane() && m.requests().Operation() == ds.Update
	// The oldest request has given the node its place. One that has stepped aside goes behind the rest of its Order too.
	if requests := m.requests(); len(requests) > 0 && m.record.Op.Stall.Count == 0 && requests[0].List == model.OrderList {
		place.OrderUID = requests[0].ID
	}
	if place.OrderUID != "" {
		place.VMMemory = m.vmMemory()
		place.Pods = m.podsOnJoining()
	}
	return place
}

// vmMemory is what this node's VMs had when the VMIs were last watched.
func (m *machine) vmMemory() int64 {
	switch {
	case m.cluster.AllSynced:
		return turn.VMMemory(m.cluster.KubeVirt)[m.self().Name]
	case m.memory.lastCheck.operationID == m.record.Op.ID:
		return m.memory.lastCheck.vmMemory
	}
	return m.ownTurn().VMMemory
}

// podsOnJoining does not follow the pods that come and go in the queue, since each change would be a write to the Lease.
func (m *machine) podsOnJoining() (count int) {
	if m.isInQueue() {
		return m.ownTurn().Pods
	}
	for _, pod := range m.cluster.Pods {
		count += rule.One(pod.Role == model.Ordinary)
	}
	return count
}

// queuedSince is when the node has joined the queue.
func (m *machine) queuedSince() time.Time {
	op := m.record.Op
	switch {
	case op.Outcome != "" && len(m.requests()) > 0: // they wait behind an operation that has ended
		return m.requests()[0].At
	case op.Stall.Count > 0: // it goes behind every node that has asked meanwhile
		return op.Stall.RetryAt
	}
	return op.StartedAt
}

// isParked reports whether the node has stopped with its site and stays on, and has not taken a turn to restart yet.
func isParked(f rule.Facts) bool {
	return f.Op.StoppedWithSite && f.IsParked(f.Self())
}

// leaveParking takes an ordinary turn, so that the nodes of a stopped site restart within the limit. The node stays
// parked until there is room: if it went back to work, it would find none until the last of its peers had too.
func (m *machine) leaveParking(a activity, report drain.Report) (activity, trigger) {
	switch {
	case report.Turn.IsClosed():
		a.phase = ds.WaitingForTurn
		a.aboutToPause = true // which keeps the wait from counting as a stall
		return a, stay
	case report.Readiness() != drain.Clear:
		return m.awaitGates(a, report)
	}
	return m.takeTurn(a)
}
