package plan

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/drain"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/turn"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// A node that is far back in the queue watches no more than an idle one, so that a change in the
// cluster is not sent to every node of a large site. It decides nothing meanwhile:
// every gate is checked again, on the whole cluster, before it takes a turn.

const (
	// Such a node reads the cluster now and then, for what the Lease does not show, such as a holder's Node being deleted.
	// The further back it is the less often it does, so that a long queue neither reads at once nor reads much more than a short one.
	shortestRecheck     = 10 * time.Minute
	recheckPerNodeAhead = time.Minute
	// A standstill is a time in which nobody holds a turn. The node looks for its cause after this long.
	// The front of the queue passes over a dead agent sooner.
	lookIntoStandstillAfter = 2 * time.Minute
)

// fullCheck is the last check of all the gates, if it has found nothing in the way but the lack of a free turn.
// It also keeps the facts that the node needs while it does not watch them.
type fullCheck struct {
	operationID string
	requests    request.Set
	uptime      time.Duration
	// standstillCause is why there was no room although nobody held a turn, such as a peer that is down.
	// It is forgotten once a node takes a turn.
	standstillCause rule.Verdict

	nodes    int      // in the site
	down     []string // the peers that were not Ready
	vmMemory int64    // on this node
}

func (m *machine) noteFullCheck(report drain.Report) {
	m.memory.fullCheck = fullCheck{}
	hasWork := m.mustRestore() || len(report.OrphanTurns) > 0
	// Only a node that goes on checking can pass over those that it yields to, should they not come.
	if report.Readiness() != drain.NoRoom || hasWork || report.YieldsToOthers {
		return
	}
	m.memory.fullCheck = fullCheck{
		operationID: m.record.Op.ID, requests: m.requests(), uptime: m.now.Up,
		nodes: len(m.nodes), vmMemory: m.vmMemory(),
	}
	for _, peer := range m.cluster.Peers {
		if !peer.Ready {
			m.memory.fullCheck.down = append(m.memory.fullCheck.down, peer.Name)
		}
	}
	if !m.someoneHasTurn() {
		m.memory.fullCheck.standstillCause = report.Turn
	}
}

// isFarBack reports whether the Lease and the last full check show that the node has long to wait. Like any question to a clock,
// it has the agent woken when the answer may change.
//
// It has two callers. The handler of Waiting asks right after a full check, and a yes ends the watches. Without them that
// handler cannot run, so machine.next asks from then on, and a no starts the watches again.
func (m *machine) isFarBack() bool {
	// Its own entry need not be written yet. That takes many tries when a whole site joins the queue at once.
	if m.in.isPreview || !m.awaitsOwnTurn() || !m.fullCheckApplies() {
		return false
	}
	ahead := m.readyNodesAhead()
	// The nodes of the next two rounds of turns, and two to spare, stay ready to go.
	front := 2*turn.MaxUnavailable(m.in.Config, m.memory.fullCheck.nodes) + 2
	return ahead >= front && !m.recheckIsDue(ahead) && !m.mustLookIntoStandstill()
}

func (m *machine) recheckIsDue(nodesAhead int) bool {
	interval := max(shortestRecheck, time.Duration(nodesAhead)*recheckPerNodeAhead)
	return m.clock(agentTimers).Passed(m.memory.fullCheck.uptime + interval)
}

type nobodyHasTurn struct{ rule.Condition }

// mustLookIntoStandstill reports whether the turns stay free for no known cause. Those ahead may be dead, or unable to go where this node could.
func (m *machine) mustLookIntoStandstill() bool {
	knowsCause := m.memory.fullCheck.standstillCause.IsClosed()
	return !m.someoneHasTurn() && !knowsCause && m.clock(agentTimers).Lasted(nobodyHasTurn{}, lookIntoStandstillAfter)
}

func (m *machine) someoneHasTurn() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.cluster.Lease.Turns)), model.Turn.Held)
}

// readyNodesAhead leaves out the nodes that were down at the last full check, so that the front of the queue has nodes that can
// say why the site waits. They are left out only after the sorting, since their entries still give an Order its place.
func (m *machine) readyNodesAhead() (count int) {
	for _, turn := range turn.WaitingAhead(m.place(), m.othersWaiting()) {
		if !slices.Contains(m.memory.fullCheck.down, turn.Node) {
			count++
		}
	}
	return count
}

func (m *machine) othersWaiting() (waiting []model.Turn) {
	for name, turn := range m.cluster.Lease.Turns {
		if turn.State == model.TurnWaiting && name != m.self().Name {
			waiting = append(waiting, turn)
		}
	}
	return waiting
}

// awaitsOwnTurn is false for a node that stays down, since it must notice when the whole site is shutting down.
func (m *machine) awaitsOwnTurn() bool {
	return m.isIn(model.Waiting) && m.identity == rule.NodeOwn && !m.ownTurn().Held() && !m.requests().StaysDown()
}

func (m *machine) isInQueue() bool {
	return m.awaitsOwnTurn() && m.ownTurn().State == model.TurnWaiting && m.ownTurn().ID == m.record.Op.ID
}

// fullCheckApplies reports whether the requests are those that were checked, and no hold on the host has closed since.
func (m *machine) fullCheckApplies() bool {
	last := m.memory.fullCheck
	if last.operationID != m.record.Op.ID || !reflect.DeepEqual(last.requests, m.requests()) {
		return false
	}
	return m.checkHost(m.hostHolds()).IsOpen()
}

// waitFarBack says the same whoever has the turn, since each new message would be a write that every agent receives.
// In a standstill it adds the cause that it has last found, since the agents at the front may be dead. A turn that is taken makes it forget that cause.
func (m *machine) waitFarBack() (activity, trigger) {
	m.timers.Reset(gateTimers) // what they have timed may end and begin again unseen
	a := m.newActivity(ds.WaitingForTurn)
	a.farBack = true
	a.stopsTimeout = true
	a.turn.state = model.TurnWaiting
	if m.someoneHasTurn() {
		m.memory.fullCheck.standstillCause = rule.Open()
	}
	if cause := m.memory.fullCheck.standstillCause; cause.IsClosed() {
		a.verdict.Add(cause)
	}
	a.verdict.Wait(rule.About(ds.KindLease, m.cluster.Lease.Ref), ds.ReasonQueued,
		"this node is far back in the queue for a turn and seldom checks the cluster, so other blockers may be missing or out of date",
		"wait; zedkube status --all shows the queue, and zedkube plan checks now")
	return a, stay
}
