package model

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// HeartbeatEvery is how often an agent renews its report.
	HeartbeatEvery = time.Minute
	// DeadAfter allows for one lost heartbeat, and for API servers whose clocks differ a little.
	DeadAfter = 2*HeartbeatEvery + 30*time.Second
	// LongestRestart outlasts an upgrade of the agent, and the wait for its next heartbeat after an outage.
	LongestRestart = 90 * time.Second
	// LongestReboot is when the alert ZedkubeNodeNotBack fires too.
	LongestReboot = 30 * time.Minute
)

// Liveness says whether a node's agent runs.
type Liveness string

// The values.
const (
	AgentAlive Liveness = "alive"
	// AgentDead has stopped, or has fallen silent, and no operation explains that.
	AgentDead Liveness = "dead"
	// AgentDown is silent because its node has gone down in an operation.
	AgentDown Liveness = "down"
	// AgentUnknown has no report that can be read and dated.
	AgentUnknown Liveness = "unknown"
)

// Agent is what the cluster tells about one node's agent.
type Agent struct {
	Node     Node
	Report   *Report // nil if Liveness is AgentUnknown
	Liveness Liveness
	// Sentence explains Liveness, and names the node: "the agent on n3 is dead: ...".
	Sentence string
	// ReadAt is the API server's time at which it was judged.
	ReadAt time.Time
}

// MayBeOff is for a node that is not Ready, whose agent reads as alive for some minutes more. It is a Sentence, or else "".
func (a Agent) MayBeOff() string {
	if a.Node.Ready {
		return ""
	}
	return a.Node.Name + " is not Ready, and may be off"
}

// Agent tells how the node's agent is. Like the heartbeat, serverTime is by the API server's clock, so neither
// the node's clock nor the reader's matters. It is zero if unknown. The clocks of two API servers can differ
// too, so whoever acts on AgentDead must also have seen the heartbeat stand still for longer than HeartbeatEvery.
func (n Node) Agent(serverTime time.Time) Agent {
	agent := Agent{Node: n, Liveness: AgentUnknown, ReadAt: serverTime}
	switch {
	case n.ReportErr != "":
		agent.Sentence = fmt.Sprintf("the report of the agent on %s cannot be read: %s", n.Name, n.ReportErr)
	case n.Report == nil:
		agent.Sentence = fmt.Sprintf("no agent has reported on %s", n.Name)
	case serverTime.IsZero():
		agent.Sentence = fmt.Sprintf("the report of the agent on %s cannot be dated, since the API server does not tell its time", n.Name)
	default:
		liveness, why := n.liveness(serverTime)
		agent.Report = n.Report
		agent.Liveness = liveness
		agent.Sentence = fmt.Sprintf("the agent on %s is %s: %s", n.Name, liveness, why)
	}
	return agent
}

func (n Node) liveness(serverTime time.Time) (liveness Liveness, why string) {
	report := n.Report
	age := max(0, serverTime.Sub(report.Heartbeat))
	ago := phrase.Duration(age) + " ago"
	overdue := age > DeadAfter
	rebooted := n.Ready && n.BootID != report.BootID
	silent := overdue || report.Stopped || rebooted
	// A Node stays Ready for a while after its power has gone, but not for as long as DeadAfter.
	nodeIsUp := n.Ready && overdue
	wentDown := report.Phase == ds.Complete && !nodeIsUp && (silent || !n.Ready && report.Operation != ds.Drain)
	// A slow API server may not have taken the last report in time.
	wentDown = wentDown || report.Phase == ds.Confirming && !n.Ready && overdue
	restarts := report.Operation == ds.Reboot || report.Operation == ds.Update
	switch {
	case wentDown && restarts && age > LongestReboot:
		return AgentDead, fmt.Sprintf("the node went down for its %s %s, and has not come back", report.Operation, ago)
	case wentDown:
		return AgentDown, fmt.Sprintf("the node was drained%s, and last reported %s", report.occasion(), ago)
	case rebooted && (!overdue || serverTime.Sub(n.ReadySince).Abs() <= DeadAfter):
		return AgentDown, "the node has just booted, and the agent has not reported since"
	case rebooted:
		return AgentDead, "it has not reported since the node booted"
	case report.Stopped:
		return AgentDead, "it was stopped " + ago
	case overdue && !n.Ready:
		return AgentDead, "the node is not Ready, and the last report was " + ago
	case overdue:
		return AgentDead, "its last report was " + ago
	}
	return AgentAlive, fmt.Sprintf("it runs version %s, and last reported %s", report.Version, ago)
}

// occasion says what the node was drained for, if that is known.
func (r Report) occasion() string {
	switch {
	case r.Operation != ds.Drain:
		return " for its " + string(r.Operation)
	case r.Purpose() != "":
		return " for its " + r.Purpose()
	}
	return ""
}

// Reported returns the node's report, or the zero value if it has none.
func (n Node) Reported() Report {
	if n.Report == nil {
		return Report{}
	}
	return *n.Report
}

// WithReport returns the node with that value of ReportAnnotation decoded.
func (n Node) WithReport(annotation string) Node {
	n.Report, n.ReportErr = nil, ""
	if annotation == "" {
		return n
	}
	report, err := ParseReport(annotation)
	if err != nil {
		n.ReportErr = err.Error()
	}
	n.Report = report
	return n
}
