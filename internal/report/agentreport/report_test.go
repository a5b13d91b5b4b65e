package agentreport

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/kube/kubetest"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestJudge(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	up := model.Node{Name: "n3", Ready: true, BootID: "first"}
	off := model.Node{Name: "n3", BootID: "first"}
	rebooted := model.Node{Name: "n3", Ready: true, BootID: "second"}
	drained := func(operation ds.Operation) Report { return Report{Phase: ds.Complete, Operation: operation} }
	maintenance := drained(ds.Drain)
	maintenance.Requests = []ds.Request{{Purpose: "maintenance"}}
	for name, c := range map[string]struct {
		node   model.Node
		report Report
		age    time.Duration
		want   Liveness
		says   string
	}{
		"fresh":                    {up, Report{Version: "1.2"}, 20 * time.Second, Alive, "runs version 1.2, and last reported 20s ago"},
		"one heartbeat lost":       {up, Report{}, 2 * time.Minute, Alive, "2m ago"},
		"a server's clock is back": {up, Report{}, -time.Minute, Alive, "0s ago"},
		"only the kubelet is dead": {off, Report{}, time.Second, Alive, "1s ago"},
		"silent":                   {up, Report{}, 3 * time.Minute, Dead, "the agent on n3 is dead: its last report was 3m ago"},
		"stopped":                  {up, Report{Stopped: true}, time.Second, Dead, "was stopped"},
		"power cut in mid-drain":   {off, Report{Phase: ds.EvictingPods, Operation: ds.Reboot}, time.Hour, Dead, "not Ready"},
		"rebooting":                {off, drained(ds.Reboot), time.Second, Down, "its reboot"},
		"stopped by its reboot":    {up, Report{Phase: ds.Complete, Operation: ds.Reboot, Stopped: true}, time.Second, Down, "its reboot"},
		"never came back":          {off, drained(ds.Update), time.Hour, Dead, "its update 1h ago, and has not come back"},
		"shut down":                {off, drained(ds.Shutdown), 99 * time.Hour, Down, "its shutdown"},
		"off in maintenance":       {off, maintenance, time.Hour, Down, "its maintenance"},
		"on in maintenance":        {off, maintenance, time.Second, Alive, "1s ago"},
		"died while drained":       {up, drained(ds.Drain), time.Hour, Dead, "1h ago"},
		"just booted":              {rebooted, Report{}, time.Minute, Down, "just booted"},
		"not started by the boot":  {rebooted, drained(ds.Reboot), time.Hour, Dead, "since the node booted"},
	} {
		c.report.Format = Format
		c.report.BootID = "first"
		c.report.Heartbeat = now.Add(-c.age)
		agent := Judge(c.node, c.report.Encode(), now)
		assert.Equal(t, c.want, agent.Liveness, name)
		assert.Contains(t, agent.Sentence, c.says, name)
	}

	for annotation, says := range map[string]string{"": "too old to report", "{": "cannot be read", `{"format":2,"phase":7}`: "the format 2"} {
		agent := Judge(up, annotation, now)
		assert.Equal(t, Unknown, agent.Liveness)
		assert.Nil(t, agent.Report)
		assert.Contains(t, agent.Sentence, says)
	}
}

func TestReadGoesByTheServersClock(t *testing.T) {
	serverTime := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	report := Report{Format: Format, Heartbeat: serverTime.Add(-time.Minute)}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", serverTime.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"kind":"NodeList","apiVersion":"v1","items":[{"metadata":{"name":"n1","annotations":{%q:%q}}}]}`, Annotation, report.Encode())
	}))
	defer api.Close()
	kubeconfig := kubetest.WriteKubeconfig(t, api.URL)

	agents, err := Read(t.Context(), kube.NewConnection(kubeconfig))
	require.NoError(t, err)
	require.Len(t, agents, 1)
	assert.Equal(t, Alive, agents[0].Liveness)
}

func TestTheMainBlockerNeedsAPerson(t *testing.T) {
	blockers := slices.Repeat([]ds.Blocker{{Kind: ds.KindPod, Needs: ds.NeedsWork}}, 5)
	blockers = append(blockers, ds.Blocker{Kind: ds.KindVM, Namespace: "plant", Name: "plc", Message: "it cannot move", Needs: ds.NeedsPerson})
	report := Report{}.WithStatus(ds.DrainStatus{Blockers: blockers})
	assert.Equal(t, "VM plant/plc: it cannot move", Sentence(report.Blockers[0]))
	assert.Equal(t, len(blockers), len(report.Blockers)+report.MoreBlockers)
}

func TestEncodeIsBounded(t *testing.T) {
	// JSON spends six bytes on each "<".
	for _, text := range []string{"short", strings.Repeat("é", 5000), strings.Repeat("<", 5000)} {
		findings := slices.Repeat([]ds.Blocker{{Name: text, Message: text, Remedy: text}}, 50)
		requests := slices.Repeat([]ds.Request{{Detail: text}}, 50)
		cfg := config.Default()
		cfg.Holds.PodSelectors = []string{text}
		report := Report{Format: Format, Version: text, BootID: text, Config: new(cfg.Public())}
		report = report.WithStatus(ds.DrainStatus{Phase: ds.Blocked, Requests: requests, Blockers: findings, Warnings: findings, Failure: &ds.Failure{Message: text}})
		report.History = slices.Repeat([]model.Summary{{Message: text, Requests: requests}}, 50)

		encoded := report.Encode()
		assert.LessOrEqual(t, len(encoded), MaxSize)
		parsed, err := Parse(encoded)
		require.NoError(t, err)
		assert.Equal(t, ds.Blocked, parsed.Phase)
		assert.Equal(t, 50, len(parsed.Blockers)+parsed.MoreBlockers)
		assert.Equal(t, text, findings[0].Message, "the status is left as it is")
		assert.Equal(t, text, report.History[0].Requests[0].Detail)
	}
}
