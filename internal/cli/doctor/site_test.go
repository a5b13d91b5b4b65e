package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// peer is a Node whose agent has last reported that long ago.
func peer(name string, age time.Duration, turns config.Turns) string {
	cfg := config.Default()
	cfg.Turns = turns
	report := model.Report{Format: model.ReportFormat, BootID: "boot-" + name, Heartbeat: time.Now().Add(-age), Config: cfg.Public().Encode()}
	return fmt.Sprintf(`{"metadata": {"name": %q, "annotations": {%q: %q}},
		"status": {"nodeInfo": {"bootID": %q}, "conditions": [{"type": "Ready", "status": "True"}]}}`,
		name, model.ReportAnnotation, report.Encode(), report.BootID)
}

func TestPeersThatAreDeadOrDifferAreNamed(t *testing.T) {
	with := func(change func(*config.Turns)) config.Turns {
		turns := config.Default().Turns
		change(&turns)
		return turns
	}
	two := with(func(t *config.Turns) { t.MaxUnavailable.Value = 2 })
	for want, peers := range map[string]string{
		"^warn peers: the agent on n3 is dead":                              peer("n3", time.Hour, config.Default().Turns),
		"^warn peers: no agent has reported on n3":                          node("n3", "b3"),
		`^warn turns: turns.maxUnavailable is "1" here, and "2" on n3, n4,`: peer("n3", 0, two) + "," + peer("n4", 0, two),
		`^fail turns: turns.namespace .* "other" on n3`:                     peer("n3", 0, with(func(t *config.Turns) { t.Namespace = "other" })),
		`^warn turns: turns.quorums is "" here, and "kvdb" on n3`:           peer("n3", 0, with(func(t *config.Turns) { t.Quorums = []config.Quorum{{Selector: "kvdb"}} })),
		`^warn turns: turns.kured .*, and "" on n3`:                         peer("n3", 0, with(func(t *config.Turns) { t.Kured.DaemonSet = "" })),
	} {
		i := healthy()
		i.answers["nodes"] = items(node("n1", "b1"), healthyPeer(), peers)
		if found := i.findings(t); assert.Len(t, found, 1, want) {
			assert.Regexp(t, want, found[0])
		}
	}
}

func healthyPeer() string { return peer("n2", 0, config.Default().Turns) }

func TestTheChecksGoByWhatTheAgentRuns(t *testing.T) {
	i := healthy()
	i.running = i.files["zedkube.yaml"]
	assert.Empty(t, i.findings(t))

	i.files["zedkube.yaml"] = i.running + "metrics: {listen: '127.0.0.1:1'}"
	found := i.findings(t)
	require.Len(t, found, 1)
	assert.Regexp(t, "^warn configuration: .*metrics.listen.*restart", found[0])

	i.files["zedkube.yaml"] = i.running
	i.running += "hooks: {afterBoot: {command: [$DIR/gone]}}"
	found = i.findings(t)
	require.Len(t, found, 2)
	assert.Regexp(t, "^warn configuration: the file differs", found[0])
	assert.Regexp(t, "^fail hooks.afterBoot: ", found[1])

	i.files["zedkube.yaml"] += "windoes: []"
	found = i.findings(t)
	require.Len(t, found, 2)
	assert.Regexp(t, "^fail configuration: .*windows.*last good", found[0])
	assert.Regexp(t, "^fail hooks.afterBoot: ", found[1])
}

func TestANodeThatHasFailedIsAWarningButACancelIsNone(t *testing.T) {
	after := func(reason ds.Reason) []Check {
		report := &model.Report{Failure: &ds.Failure{Reason: reason, Message: "the reboot was refused"}}
		return checkReport(model.Agent{Node: model.Node{Name: "n1", Report: report}, Report: report, Liveness: model.AgentAlive})[1:]
	}
	assert.Equal(t, []Check{warn("node n1", "it has failed: the reboot was refused", "see zedkube status --all")}, after(ds.ReasonActionFailed))
	assert.Empty(t, after(ds.ReasonCancelled))
}
