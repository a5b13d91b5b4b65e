package plan

import (
	"maps"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/health"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Preview asks Decide about a request that has not been made. It has read carry out the steps that only read, and the
// health check, which it refuses with NotPermitted where it cannot run it. No other step is taken. Of the record it uses only the past boots.
func Preview(s Snapshot, r model.Request, now model.Time, read func(model.Step) model.Result) model.Preview {
	s.Record = model.Record{BootID: s.Record.BootID, FirstSeenUptime: now.Up, EarlierBoots: s.Record.EarlierBoots, Reboots: s.Record.Reboots}
	s.Record.Revision.Lineage = "preview"
	s.Cluster.Copy = model.RecordCopy{Synced: true}
	s.isPreview = true
	s.Attempts = model.Attempts{}
	s.Commands = []model.Request{r}
	s.Config.Rollouts = nil
	s.Cluster.OrdersSynced = false
	s.Cluster.Self.Annotations = maps.Clone(s.Cluster.Self.Annotations)
	delete(s.Cluster.Self.Annotations, model.RequestAnnotation)

	// The same snapshot gives the same operation, so the second decision finds the answers to the first one's reads.
	caveats := operationUnderWay(s.Cluster.Self)
	for _, step := range Decide(s, now).Steps {
		if !step.Key().Verb.OnlyReads() {
			continue
		}
		result := read(step)
		if result.NotPermitted && step.Key().Verb == model.VerbDryRunCreateVMI { // the agent has other rights than whoever asks
			caveats.Warn(rule.About(ds.KindVM, step.Key().Ref), ds.ReasonCannotRestart,
				"these credentials may not try whether it could be created again; the agent will", "run zedkube plan on the node")
			result = model.Result{}
		}
		s.Attempts.Start(step, now)
		s.Attempts.End(step, result, now)
	}
	d := Decide(s, now)
	// The check is asked for only once those answers have left nothing else in the way.
	if i := slices.IndexFunc(d.Steps, isHealthCheck); i >= 0 {
		if result := read(d.Steps[i]); result.NotPermitted {
			d.Status.Blockers = append(d.Status.Blockers, health.NotRun(s.Cluster.Self.Name).Blockers()...)
		} else {
			s.Attempts.Start(d.Steps[i], now)
			s.Attempts.End(d.Steps[i], result, now)
			d = Decide(s, now)
		}
	}

	blockers := slices.DeleteFunc(d.Status.Blockers, func(b ds.Blocker) bool { return b.Needs == ds.NeedsWork })
	if len(blockers) == 0 && r.Overrides == (model.Overrides{}) {
		blockers = append(blockers, blockersOnlyTheAgentSees(s.Cluster.Self).Blockers()...)
	}
	return model.Preview{
		Node:      s.Cluster.Self.Name,
		Operation: r.Kind.Traits().Operation,
		Safe:      s.Cluster.AllSynced && len(blockers) == 0,
		Items:     append([]model.Item{}, d.Forecast...),
		Blockers:  blockers,
		Warnings:  append(append([]ds.Blocker{}, d.Status.Warnings...), caveats.Warnings()...),
	}
}

// FromAfar takes Safe back from a preview that goes by an agent's report, if that agent may not answer.
// A node that is not Ready may be off, which its report shows only minutes later. One that has never had an agent
// is judged all the same, so that a site can be previewed before zedkube is installed.
func FromAfar(p model.Preview, agent model.Agent) model.Preview {
	v, subject := rule.Open(), rule.Node(p.Node)
	switch {
	case agent.Liveness == model.AgentDead:
		v.Block(subject, ds.ReasonAgentDead, agent.Sentence, "start that node or its agent")
	case agent.Liveness == model.AgentDown:
		v.Wait(subject, ds.ReasonNodeNotReady, agent.Sentence, "wait until it is back, or switch it on")
	case agent.MayBeOff() != "":
		v.Wait(subject, ds.ReasonNodeNotReady, agent.MayBeOff(), "bring it back; if only its kubelet is down, run zedkube plan on it")
	}
	p.Blockers = slices.Insert(p.Blockers, 0, v.Blockers()...)
	p.Safe = p.Safe && v.IsOpen()
	return p
}

func isHealthCheck(step model.Step) bool {
	return step.Key() == model.Run{Command: model.RunHealthCheck}.Key()
}

func operationUnderWay(node model.Node) rule.Verdict {
	v := rule.Open()
	switch report := node.Reported(); {
	case report.StartedAt.IsZero():
	case slices.Contains([]ds.Phase{ds.Recovering, ds.BackingOut, ds.OnTrial, ds.RollingBack}, report.Phase):
		v.Warn(rule.Node(node.Name), ds.ReasonQueued, "the node is not back from its last operation, which this request would follow: "+report.Headline(), "see zedkube status --node "+node.Name)
	default:
		v.Warn(rule.Node(node.Name), ds.ReasonQueued, "an operation is under way, which this request would join: "+report.Headline(), "see zedkube status --node "+node.Name)
	}
	return v
}

// blockersOnlyTheAgentSees passes on a stall, which takes time to see, and an inhibitor, which shows only on the host.
func blockersOnlyTheAgentSees(node model.Node) rule.Verdict {
	v := rule.Open()
	report := node.Reported()
	remedy := "see zedkube status --node " + node.Name
	switch report.MainBlocker().Reason {
	case ds.ReasonStalled:
		v.Block(rule.Node(node.Name), ds.ReasonStalled, "this request would join an operation that has stalled: "+report.Headline(), remedy)
	case ds.ReasonInhibited:
		v.Block(rule.Node(node.Name), ds.ReasonInhibited, "this request would join an operation that an inhibitor holds: "+report.Headline(), remedy)
	}
	return v
}
