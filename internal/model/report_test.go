package model

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestLiveness(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	up := Node{Name: "n3", Ready: true, BootID: "first"}
	off := Node{Name: "n3", BootID: "first"}
	rebooted := Node{Name: "n3", Ready: true, BootID: "second"}
	drained := func(operation ds.Operation) Report { return Report{Phase: ds.Complete, Operation: operation} }
	maintenance := drained(ds.Drain)
	maintenance.Requests = []ds.Request{{Purpose: "maintenance"}}
	for name, c := range map[string]struct {
		node   Node
		report Report
		age    time.Duration
		want   Liveness
		says   string
	}{
		"fresh":                     {up, Report{Version: "1.2"}, 20 * time.Second, AgentAlive, "runs version 1.2, and last reported 20s ago"},
		"one heartbeat lost":        {up, Report{}, 2 * time.Minute, AgentAlive, "2m ago"},
		"a server's clock is back":  {up, Report{}, -time.Minute, AgentAlive, "0s ago"},
		"only the kubelet is dead":  {off, Report{}, time.Second, AgentAlive, "1s ago"},
		"silent":                    {up, Report{}, 3 * time.Minute, AgentDead, "the agent on n3 is dead: its last report was 3m ago"},
		"stopped":                   {up, Report{Stopped: true}, time.Second, AgentDead, "was stopped"},
		"power cut in mid-drain":    {off, Report{Phase: ds.EvictingPods, Operation: ds.Reboot}, time.Hour, AgentDead, "not Ready"},
		"its last report came late": {off, Report{Phase: ds.Confirming, Operation: ds.Reboot}, 5 * time.Minute, AgentDown, "its reboot"},
		"rebooting":                 {off, drained(ds.Reboot), time.Second, AgentDown, "its reboot"},
		"stopped by its reboot":     {up, Report{Phase: ds.Complete, Operation: ds.Reboot, Stopped: true}, time.Second, AgentDown, "its reboot"},
		"never came back":           {off, drained(ds.Update), time.Hour, AgentDead, "its update 1h ago, and has not come back"},
		"shut down":                 {off, drained(ds.Shutdown), 99 * time.Hour, AgentDown, "its shutdown"},
		"off in maintenance":        {off, maintenance, time.Hour, AgentDown, "its maintenance"},
		"on in maintenance":         {off, maintenance, time.Second, AgentAlive, "1s ago"},
		"died while drained":        {up, drained(ds.Drain), time.Hour, AgentDead, "1h ago"},
		"just booted":               {rebooted, Report{}, time.Minute, AgentDown, "just booted"},
		"not started by the boot":   {rebooted, drained(ds.Reboot), time.Hour, AgentDead, "since the node booted"},
	} {
		c.report.Format = ReportFormat
		c.report.BootID = "first"
		c.report.Heartbeat = now.Add(-c.age)
		agent := c.node.WithReport(c.report.Encode()).Agent(now)
		assert.Equal(t, c.want, agent.Liveness, name)
		assert.Contains(t, agent.Sentence, c.says, name)
	}

	for annotation, says := range map[string]string{"": "no agent has reported", "{": "cannot be read", `{"format":2,"phase":7}`: "the format 2"} {
		agent := up.WithReport(annotation).Agent(now)
		assert.Equal(t, AgentUnknown, agent.Liveness)
		assert.Nil(t, agent.Report)
		assert.Contains(t, agent.Sentence, says)
	}
	assert.Equal(t, AgentUnknown, up.WithReport(Report{Format: ReportFormat}.Encode()).Agent(time.Time{}).Liveness, "without the server's time")
}

// Peers and commands of two releases share a site during a roll, so no field may be lost or renamed.
func TestAReportOfTheReleaseIsWrittenBackWhole(t *testing.T) {
	const released = `{"format":1,"version":"1.0","site":"plant","bootID":"b","heartbeat":"2026-03-01T12:00:00Z","stopped":true,
		"configDigest":"d","config":{"commands":["reboot"]},"reboots":["2026-03-01T11:00:00Z"],
		"phase":"Blocked","operation":"update","startedAt":"2026-03-01T11:30:00Z",
		"requests":[{"source":"cli","operation":"update","requestedAt":"2026-03-01T11:30:00Z"}],
		"blockers":[{"kind":"Node","name":"n1","reason":"Held","message":"m"}],"moreBlockers":2,
		"warnings":[{"kind":"File","name":"f","reason":"BadInput","message":"m"}],
		"failure":{"reason":"TimedOut","message":"m","at":"2026-03-01T11:10:00Z"},
		"retries":[{"source":"cli","operation":"reboot","try":"t"}],"update":"Staged","updateTo":"2",
		"history":[{"id":"1","operation":"reboot","requests":[],"startedAt":"2026-03-01T11:00:00Z","endedAt":"2026-03-01T11:10:00Z",
		"timings":[],"outcome":"Failed"}],"moreHistory":true}`
	report, err := ParseReport(released)
	require.NoError(t, err)
	assert.JSONEq(t, released, report.Encode())
}

func TestEncodeIsBounded(t *testing.T) {
	// JSON spends six bytes on each "<".
	for _, text := range []string{"short", strings.Repeat("é", 5000), strings.Repeat("<", 5000)} {
		findings := slices.Repeat([]ds.Blocker{{Name: text, Message: text, Remedy: text}}, 50)
		requests := slices.Repeat([]ds.Request{{Detail: text}}, 50)
		outcomes := append(slices.Repeat([]ds.Outcome{{Message: text}}, 50), ds.Outcome{ID: "latest", Message: text})
		report := Report{Format: ReportFormat, Version: text, BootID: text, Config: []byte(strconv.Quote(text))}
		report = report.WithStatus(ds.DrainStatus{
			Phase: ds.Blocked, Requests: requests, Blockers: findings, Warnings: findings, Failure: &ds.Failure{Message: text}, Outcomes: outcomes,
			Halts: slices.Repeat([]ds.Halt{{Message: text}}, 50), Retries: slices.Repeat([]ds.Retry{{Refusal: text}}, 50), OS: &ds.OS{Cause: text},
		})
		report.History = slices.Repeat([]Summary{{Message: text, Requests: requests}}, 50)

		encoded := report.Encode()
		assert.LessOrEqual(t, len(encoded), MaxReportSize)
		parsed, err := ParseReport(encoded)
		require.NoError(t, err)
		assert.Equal(t, ds.Blocked, parsed.Phase)
		assert.Equal(t, "latest", Last(parsed.Outcomes, 1)[0].ID, "a command waits for it")
		assert.Equal(t, 50, len(parsed.Blockers)+parsed.MoreBlockers)
		assert.Equal(t, text, findings[0].Message, "the status is left as it is")
		assert.Equal(t, text, report.History[0].Requests[0].Detail)
	}
}

func TestTheAlertAgreesOnWhatIsDeliberate(t *testing.T) {
	rules, err := os.ReadFile("../../conf/alerts/rules.yaml")
	require.NoError(t, err)
	var names []string
	for _, reason := range deliberateReasons() {
		names = append(names, string(reason))
	}
	assert.Contains(t, string(rules), fmt.Sprintf(`needs="person", reason!~%q`, strings.Join(names, "|")))
}
