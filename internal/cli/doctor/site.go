package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// ExamineSite runs the checks that need no host, on a site whose Nodes have been read.
// It goes by the configurations that the chosen nodes' agents report.
func ExamineSite(ctx context.Context, s *site.Site) Report {
	c, err := newClients(config.Default(), s.Connection)
	if err != nil {
		return newReport([]Check{unreadable("API", err)})
	}
	var checks []Check
	var configurations []model.Config
	digests := map[string]bool{}
	for _, agent := range s.Chosen {
		checks = append(checks, checkReport(agent)...)
		public := config.Reported(agent.Report)
		if public == nil || digests[agent.Report.ConfigDigest] {
			continue
		}
		rules, err := public.Rules()
		if err != nil {
			checks = append(checks, warn("node "+agent.Node.Name, "its configuration is not understood: "+err.Error(), "use the agent's release of this command"))
			continue
		}
		if len(configurations) == 0 {
			checks = append(checks, checkTurns(public.Turns, "on "+agent.Node.Name, s.Agents)...)
		}
		digests[agent.Report.ConfigDigest] = true
		configurations = append(configurations, rules)
	}
	if len(configurations) == 0 {
		configurations = append(configurations, c.rules)
	}

	checks = append(checks, runConcurrently(ctx, c, checkKubernetes, checkOrders, checkKubeVirt, checkVMDisks)...)
	for _, c.rules = range configurations {
		for _, check := range runConcurrently(ctx, c, checkLonghorn, checkCSIDrivers) {
			if !slices.Contains(checks, check) {
				checks = append(checks, check)
			}
		}
	}
	return newReport(checks)
}

func checkKubernetes(ctx context.Context, s clients) []Check {
	version, err := s.serverVersion(ctx)
	if err != nil {
		return []Check{fail("Kubernetes", "its version cannot be read: "+kube.Explain(err), "check that the API server runs")}
	}
	return []Check{checkVersion("Kubernetes", version, oldestKubernetes, "")}
}

// checkReport judges an agent by what it says on its Node.
func checkReport(agent model.Agent) (checks []Check) {
	name := "node " + agent.Node.Name
	switch agent.Liveness {
	case model.AgentDead:
		return []Check{fail(name, agent.Sentence, "run zedkube doctor there, and see the agent's log")}
	case model.AgentUnknown:
		return []Check{warn(name, agent.Sentence, "install or upgrade zedkube there")}
	case model.AgentDown:
		return []Check{warn(name, agent.Sentence, "none if it is on its way back; zedkube status --all shows its operation")}
	}
	report := agent.Node.Reported()
	checks = []Check{pass(name, fmt.Sprintf("its agent %s is running, in phase %s", report.Version, model.PhaseName(report.Phase)))}
	if public := config.Reported(agent.Report); public != nil && public.Mistake.Message != "" {
		checks = append(checks, fail(name, public.Mistake.File+": "+public.Mistake.Message, "correct it; until then the agent starts no operation but a deadline's"))
	}
	if site.IsFault(report.Failure) {
		checks = append(checks, warn(name, "it has failed: "+report.Failure.Message, "see zedkube status --all"))
	}
	for _, w := range report.Warnings {
		if w.Reason != ds.ReasonBadConfig {
			checks = append(checks, warn(name, model.Sentence(w), w.Remedy))
		}
	}
	return checks
}
