package site

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// answerTimeout is how long an agent has to answer a command.
	answerTimeout = 30 * time.Second
	// lostTimeout is how long an idle agent may show no trace of a request before that counts as lost.
	lostTimeout = 5 * time.Second
)

// Task is what a command waits for on one node.
type Task struct {
	Node string
	// Command is the ID of a cancel, a give-back or a retry, whose outcome comes first.
	Command string
	// Request is the ID of the request to follow. Without one, the node is followed back to work.
	Request string
	// IsOrder is set if Request is the UID of a NodeOperation. Its entry then tells, since that has
	// the word of the peers on a dead agent too. Before is the entry as it was before a retry.
	IsOrder bool
	Before  model.OrderEntry

	row    Row
	answer ds.Outcome // of Command
	// source is that of Request, which is listed under a later command's ID if that has asked the same.
	source                          string
	inState, silent, lost, trailing streak
}

// Row is how far a Task has come.
type Row struct {
	Name        string           `json:"name"`
	State       model.OrderState `json:"state"`
	Reason      ds.Reason        `json:"reason,omitempty"`
	Message     string           `json:"message,omitempty"`
	NeedsPerson bool             `json:"needsPerson,omitempty"`
	Remedy      string           `json:"remedy,omitempty"`
	StartedAt   time.Time        `json:"startedAt,omitzero"`
	EndedAt     time.Time        `json:"endedAt,omitzero"`
	// Agent is set while the node has not ended and its agent is not known to be alive.
	Agent model.Liveness `json:"agent,omitempty"`

	// HoldsPeers is set if the node has carried the request out, and its peers wait for something that has not come back.
	HoldsPeers bool `json:"-"`
	// IsHeld is set if it is halted while a peer has such a hold.
	IsHeld bool `json:"-"`
	// ReportTrails is set if the node has succeeded, and its report does not have that in its history yet.
	ReportTrails bool `json:"-"`
	// For is how long it has been seen in State.
	For time.Duration `json:"-"`
	// Report is the one that it has been judged by.
	Report model.Report `json:"-"`
}

// reportLag is how long a node's report, which is polled, may trail its entry, which is watched.
const reportLag = 3 * ReadInterval

// update takes the next observation. passed is the time since the last, for which the API has answered.
func (t *Task) update(f *Follower, o Observation, passed time.Duration) {
	if t.row.State.Ended() && !t.IsOrder { // a report keeps an outcome only for a while
		return
	}
	agent, exists := o.Agents.On(t.Node)
	row := t.judge(f, o, passed)
	if row.State == model.OrderPending && exists && IsAlive(agent) && !agent.Node.Ready {
		row.Message = "it is not Ready, and its agent has yet to answer"
	}
	isWaitedFor := row.State == model.OrderPending || row.State == model.OrderWaiting || row.State == model.OrderRunning
	isSilent := o.Outage == "" && (agent.Liveness == model.AgentDead || agent.Liveness == model.AgentUnknown)
	hasEnded := FindOrder(o.Orders, t.Request).Status.Entry(t.Node).State.Ended() // before a retry, and so the peers leave it alone
	peersWillTell := t.IsOrder && !hasEnded && slices.ContainsFunc(o.Agents, IsAlive)
	if t.silent.add(isWaitedFor && isSilent, passed) >= model.LongestRestart && !peersWillTell {
		row = Row{State: model.OrderFailed, Reason: ds.ReasonAgentDead, Message: agent.Sentence}
	}
	isNotBack := row.State == model.OrderFailed && row.Reason == ds.ReasonNotBack
	row.HoldsPeers = isNotBack && holdsPeers(agent.Node.Reported())
	row.IsHeld = row.State == model.OrderHalted && slices.ContainsFunc(o.Agents, onlyHoldsPeers)
	mayTrail := isNotBack && !row.HoldsPeers && t.IsOrder && t.row.State == model.OrderRunning
	if t.trailing.add(mayTrail, passed) < reportLag && mayTrail {
		return
	}
	row.Name = t.Node
	row.For = t.inState.add(row.State == t.row.State, passed)
	if !row.State.Ended() && !IsAlive(agent) {
		row.Agent = agent.Liveness
	}
	t.row = row
}

func (t *Task) judge(f *Follower, o Observation, passed time.Duration) Row {
	agent, exists := o.Agents.On(t.Node)
	report := agent.Node.Reported()
	t.answer = cmp.Or(t.answer, outcomeOf(report, t.Command, ""))
	isUnanswered := t.Command != "" && t.answer.Code == ""
	switch {
	case !exists && t.Request == "":
		return Row{State: model.OrderSucceeded, Message: "its Node has been deleted"}
	case !exists && !t.IsOrder:
		return Row{State: model.OrderDropped, Message: "its Node has been deleted"}
	case isUnanswered && f.online < answerTimeout:
		return Row{State: model.OrderPending, Message: "waiting for its agent"}
	case isUnanswered:
		message := fmt.Sprintf("its agent has not answered within %s; %s", phrase.Duration(answerTimeout), whySilent(agent))
		return Row{State: model.OrderFailed, Reason: ds.ReasonAgentDead, Message: message}
	case t.Command != "" && t.answer.Code != ds.CodeSucceeded:
		return endedBy(t.answer)
	case t.Command != "" && f.NoWait:
		return Row{State: model.OrderSucceeded, Reason: t.answer.Reason, Message: "its agent has accepted"}
	case t.IsOrder:
		return t.byEntry(o, report)
	case t.Request != "":
		return t.byRequest(f, o, report, passed)
	case o.Outage != "": // the report may be from before the answer
		return Row{State: model.OrderRunning, Message: t.row.Message}
	}
	return t.byWayBack(f, agent)
}

func holdsPeers(report model.Report) bool {
	return slices.ContainsFunc(report.Halts, func(h ds.Halt) bool { return h.UntilBack })
}

// onlyHoldsPeers is false if a halt would remain for a retry to lift.
func onlyHoldsPeers(agent model.Agent) bool {
	report := agent.Node.Reported()
	return holdsPeers(report) && len(report.Halts) == 1
}

// outcomeOf returns the zero value while there is none. The source may be unknown; only the controller's counters share their IDs.
func outcomeOf(report model.Report, id, source string) ds.Outcome {
	for _, outcome := range slices.Backward(report.Outcomes) {
		if id != "" && outcome.ID == id && (source == "" || outcome.Source == source) {
			return outcome
		}
	}
	return ds.Outcome{}
}

func endedBy(outcome ds.Outcome) Row {
	row := Row{State: model.OrderState(outcome.Code), Reason: outcome.Reason, Message: outcome.Message, EndedAt: outcome.At}
	if !row.State.Ended() { // a refusal, or a code of a later release
		row.State = model.OrderFailed
	}
	return row
}

// underWay has what the node waits for, in its agent's own words.
func underWay(state model.OrderState, report model.Report) Row {
	row := Row{State: state, Message: model.PhaseName(report.Phase), Report: report}
	if b := report.MainBlocker(); len(report.Blockers) > 0 {
		row.Reason = b.Reason
		row.Message = model.Sentence(b)
		if row.NeedsPerson = b.Needs == ds.NeedsPerson; row.NeedsPerson {
			row.Remedy = b.Remedy
		}
	}
	return row
}

func (t *Task) byEntry(o Observation, report model.Report) Row {
	order := FindOrder(o.Orders, t.Request)
	entry := order.Status.Entry(t.Node)
	row := Row{State: cmp.Or(entry.State, model.OrderPending), Reason: entry.Reason, Message: entry.Message, NeedsPerson: entry.NeedsPerson}
	switch isGone := order.UID == "" || order.Deleting; {
	case isGone && t.row.State != "" && (o.Outage != "" || t.row.State.Ended()):
		return t.row
	case isGone && o.Outage == "" && !entry.State.Ended():
		row = Row{State: model.OrderCancelled, Reason: ds.ReasonWithdrawn, Message: "the NodeOperation has been deleted, which cancels it unless the node has gone down"}
	case entry.State == "" && order.Status.State.Ended(): // no agent can use its spec
		row = Row{State: order.Status.State, Message: order.Status.Message}
	case entry.State == model.OrderFailed && t.Before.State == entry.State && t.Before.EndedAt.Equal(entry.EndedAt):
		return Row{State: model.OrderWaiting, Message: "it is tried again"}
	case entry.State == model.OrderWaiting && len(report.Blockers) > 0, entry.State == model.OrderRunning && report.Operation != "":
		row = t.whileUnderWay(order, row, report)
	}
	row.ReportTrails = predatesSuccess(report, entry) && report.Operation != ""
	row.StartedAt = entry.StartedAt
	row.EndedAt = entry.EndedAt
	return row
}

// whileUnderWay gives an entry's row the words of its report, unless that still waits for a node which has succeeded since.
func (t *Task) whileUnderWay(order model.Order, row Row, report model.Report) Row {
	if b := report.MainBlocker(); b.Kind != ds.KindNode || !predatesSuccess(report, order.Status.Entry(b.Name)) {
		return underWay(row.State, report)
	}
	if t.row.State == row.State { // so that no new line is logged
		row.Reason, row.Message, row.NeedsPerson, row.Remedy = t.row.Reason, t.row.Message, t.row.NeedsPerson, t.row.Remedy
	}
	row.Report = report
	return row
}

// predatesSuccess reports whether the entry has succeeded, and the report may have been written before that.
func predatesSuccess(report model.Report, entry model.OrderEntry) bool {
	const rounding = time.Second // of an entry's times
	return entry.State == model.OrderSucceeded && report.Heartbeat.Before(entry.EndedAt.Add(rounding))
}

func (t *Task) byRequest(f *Follower, o Observation, report model.Report, passed time.Duration) Row {
	outcome := outcomeOf(report, t.Request, t.source)
	i := slices.IndexFunc(report.Requests, func(r ds.Request) bool { return r.ID == t.Request && t.source == "" || r.Source == t.source })
	switch {
	case outcome.Code != "" && outcome.Code != ds.CodeSucceeded:
		return endedBy(outcome)
	case t.row.State == model.OrderDrained && (report.Failure == nil || report.Failure.Reason != ds.ReasonActionFailed): // a failed action has its outcome after the back-out
		return t.row
	case outcome.Kind == model.KindDrain.Name() || outcome.Kind == model.KindMaintenance.Name(): // a script must not go on as if the node were empty
		return Row{State: model.OrderCancelled, Reason: outcome.Reason, Message: "it was drained, but is back at work already"}
	case outcome.Reason == ds.ReasonNothingToDo:
		return Row{State: model.OrderSucceeded, Reason: outcome.Reason, Message: cmp.Or(outcome.Message, "it already runs that version")}
	case outcome.Code != "":
		row := endedBy(outcome)
		row.Message = cmp.Or(row.Message, "it is back at work")
		return row
	case i >= 0:
		t.source = report.Requests[i].Source
		t.lost = 0
		if isDrainedFor(report.Requests[i], report, f.OnNode) {
			return Row{State: model.OrderDrained, Report: report}
		}
	case f.Request.Kind == model.KindRetry && report.Phase == ds.Idle && report.Update == ds.UpdateStaged:
		return Row{State: model.OrderSucceeded, Message: report.UpdateTo + " is staged, and waits to be activated"}
	// A request that is not listed may be held or on its way back, but a deadline is neither.
	case o.Outage == "" && f.Request.Deadline > 0, t.lost.add(o.Outage == "" && report.Phase == ds.Idle, passed) >= lostTimeout:
		return Row{State: model.OrderFailed, Reason: ds.ReasonStateLost, Message: "its agent no longer knows the request"}
	}
	if report.HasTurn {
		return underWay(model.OrderRunning, report)
	}
	return underWay(model.OrderWaiting, report)
}

// isDrainedFor reports whether a command must end at the drain: its own host goes down, or the node does not come back by itself.
func isDrainedFor(request ds.Request, report model.Report, onNode bool) bool {
	// These two are listed while another's operation goes ahead without them.
	isLeftOut := (request.Operation == ds.Update || !request.Deadline.IsZero()) && report.Operation != request.Operation
	staysOut := request.Operation == ds.Drain || report.Operation == ds.Shutdown
	return report.Phase == ds.Complete && !isLeftOut && (onNode || staysOut)
}

// byWayBack follows the node until zedkube has let go of it, and says what else keeps it from work.
func (t *Task) byWayBack(f *Follower, agent model.Agent) Row {
	node, report := agent.Node, agent.Node.Reported()
	if holdsPeers(report) && !report.Cordoned && !report.HasTurn { // it waits for ever
		row := Row{State: model.OrderSucceeded, Reason: ds.ReasonNotBack}
		row.Message = "it is at work, but the other nodes wait until this is back, or until zedkube retry: " + model.Sentence(report.MainBlocker())
		if f.Request.Kind == model.KindGiveBack {
			row.State = model.OrderFailed
		}
		return row
	}
	// A pubsub requester is told Failed while the cordon and the turn are still being removed.
	if report.Phase == ds.BackingOut || report.Phase == ds.Recovering || report.Phase == ds.Failed && (report.Cordoned || report.HasTurn) {
		return underWay(model.OrderRunning, report)
	}
	message := "it is at work"
	switch {
	case report.Purpose() == string(model.KindMaintenance):
		message = "it stays out for its maintenance, until zedkube maintenance end"
	case node.Unschedulable && isRetired(agent):
		message = "it is retired, and stays cordoned"
	case report.Phase == ds.OnTrial || report.Phase == ds.RollingBack:
		message = "its update's trial or rollback goes on, so it may still reboot"
	case len(report.Requests) > 0:
		message = fmt.Sprintf("%s has asked for a %s", report.Requests[0].Source, report.Requests[0].Operation)
	case node.Unschedulable && !node.CordonedByAgent():
		message = "it stays cordoned, by someone else; kubectl uncordon lifts that"
	case !node.Ready:
		message = "it is not Ready"
	}
	if t.answer.Reason == ds.ReasonNothingToDo {
		message = "there was nothing to do, so nothing has changed; " + message
	}
	return Row{State: model.OrderSucceeded, Reason: t.answer.Reason, Message: message}
}

// whySilent explains an agent that does not answer.
func whySilent(agent model.Agent) string {
	if !IsAlive(agent) {
		return cmp.Or(agent.Sentence, "its Node is gone")
	}
	if why := agent.MayBeOff(); why != "" {
		return why
	}
	return fmt.Sprintf("the agent on %s (version %s) has died since its last report, or is of another release, or its role is too narrow; zedkube doctor on that node tells which",
		agent.Node.Name, agent.Report.Version)
}
