package agentreport

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// deadAfter allows for one lost heartbeat, and for API servers whose clocks differ a little.
	deadAfter = model.DeadAfter
	// longestReboot is when the alert ZedkubeNodeNotBack fires too.
	longestReboot = 30 * time.Minute
)

// Liveness says whether a node's agent runs.
type Liveness string

// The values.
const (
	Alive Liveness = "alive"
	// Dead has stopped, or has fallen silent, and no operation explains that.
	Dead Liveness = "dead"
	// Down is silent because its node has gone down in an operation.
	Down Liveness = "down"
	// Unknown has no report that can be read. Agents of the first release write none.
	Unknown Liveness = "unknown"
)

// Agent is what the cluster tells about one node's agent.
type Agent struct {
	Node     model.Node
	Report   *Report // nil if Liveness is Unknown
	Liveness Liveness
	// Sentence explains Liveness, and names the node: "the agent on n3 is dead: ...".
	Sentence string
	// ReadAt is the API server's time at which it was judged.
	ReadAt time.Time
}

// Read returns the agent of every Node, by name. It needs only the right to list Nodes.
func Read(ctx context.Context, connection *kube.Connection) ([]Agent, error) {
	annotator, err := kube.NewAnnotator(connection, Annotation)
	if err != nil {
		return nil, err
	}
	nodes, err := annotator.List(ctx)
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("cannot read nodes: %s (%s)", kube.Explain(err), connection.Describe())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read nodes: %s", kube.Explain(err))
	}
	now, _ := annotator.Now()
	var agents []Agent
	for _, node := range nodes {
		agents = append(agents, Judge(node.Node, node.Value, now))
	}
	return agents, nil
}

// Judge tells from a Node and its Annotation how its agent is. The time is the API server's.
func Judge(node model.Node, annotation string, now time.Time) Agent {
	agent := Agent{Node: node, Liveness: Unknown, ReadAt: now}
	if annotation == "" {
		agent.Sentence = fmt.Sprintf("no agent has reported on %s: it has none, or one too old to report", node.Name)
		return agent
	}
	report, err := Parse(annotation)
	if err != nil {
		agent.Sentence = fmt.Sprintf("the report of the agent on %s cannot be read: %v", node.Name, err)
		return agent
	}
	liveness, why := judge(node, report, max(0, now.Sub(report.Heartbeat)))
	agent.Report = &report
	agent.Liveness = liveness
	agent.Sentence = fmt.Sprintf("the agent on %s is %s: %s", node.Name, liveness, why)
	return agent
}

func judge(node model.Node, report Report, age time.Duration) (liveness Liveness, why string) {
	ago := phrase.Duration(age) + " ago"
	overdue := age > deadAfter
	rebooted := node.Ready && node.BootID != report.BootID
	silent := overdue || report.Stopped || rebooted
	// A Node stays Ready for a while after its power has gone, but not for as long as deadAfter.
	nodeIsUp := node.Ready && overdue
	wentDown := report.Phase == ds.Complete && !nodeIsUp && (silent || !node.Ready && report.Operation != ds.Drain)
	restarts := report.Operation == ds.Reboot || report.Operation == ds.Update
	switch {
	case wentDown && restarts && age > longestReboot:
		return Dead, fmt.Sprintf("the node went down for its %s %s, and has not come back", report.Operation, ago)
	case wentDown:
		return Down, fmt.Sprintf("the node was drained%s, and last reported %s", report.occasion(), ago)
	case rebooted && !overdue:
		return Down, "the node has just booted, and the agent has not reported since"
	case rebooted:
		return Dead, "it has not reported since the node booted, so it does not run, or has been replaced by one too old to report"
	case report.Stopped:
		return Dead, "it was stopped " + ago
	case overdue && !node.Ready:
		return Dead, "the node is not Ready, and the last report was " + ago
	case overdue:
		return Dead, "its last report was " + ago
	}
	return Alive, fmt.Sprintf("it runs version %s, and last reported %s", report.Version, ago)
}

// Purpose is "maintenance" or "retirement" while the node is asked for that, and otherwise empty.
func (r Report) Purpose() string { return model.WithPurpose(r.Requests).Purpose }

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
