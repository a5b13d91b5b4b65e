package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// agentsWithOneReboot has n1, whose reboot has taken 15 minutes, and n2, which has had none.
func agentsWithOneReboot() site.Agents {
	reboot := model.Summary{Operation: ds.Reboot, Outcome: model.Succeeded, Timings: []ds.Timing{
		{Phase: ds.MigratingVMs, Seconds: 180}, {Phase: ds.Complete, Seconds: 720},
	}}
	return site.Agents{
		{Node: model.Node{Name: "n1"}, Report: &model.Report{History: []model.Summary{reboot}}},
		{Node: model.Node{Name: "n2"}},
	}
}

func TestAPlanEstimatesEachNodeAndTheRoll(t *testing.T) {
	longhorn := model.Longhorn{ReplenishmentWait: 10 * time.Minute, Volumes: []model.Volume{
		{Attached: true, Replicas: []model.Replica{{Node: "n1", WasHealthy: true}}},
	}}
	planWith := func(agents site.Agents) string {
		forecasts := []render.Forecast{
			{Preview: model.Preview{Node: "n1", Operation: ds.Reboot, Safe: true}},
			{Preview: model.Preview{Node: "n2", Operation: ds.Reboot, Safe: true}},
		}
		addEstimates(forecasts, siteOf(agents), longhorn)
		return render.Plans(render.Screen{Width: 300}, forecasts)
	}

	text := planWith(agentsWithOneReboot())
	assert.Contains(t, text, "A roll of these nodes takes about 30m00s")
	assert.Contains(t, text, "about 15m00s from its turn until it is back at work, going by 1 reboot of this node")
	assert.Contains(t, text, "going by 1 reboot of other nodes")
	assert.Contains(t, text, "n1 is likely to be down for 12m, and Longhorn waits only 10m")
	assert.NotContains(t, text, "n2 is likely")

	text = planWith(nil)
	assert.Equal(t, 1, strings.Count(text, "no estimate of the time"), text)
	assert.NotContains(t, text, "about")
}

func TestTheTimeLeftOfARollCountsDownOnlyWhileANodeHasItsTurn(t *testing.T) {
	f := &site.Follower{Request: model.Request{Kind: model.KindReboot}}
	leftAt := func(minutes time.Duration, agents site.Agents, n1, n2 model.OrderState) string {
		rows := []site.Row{{Name: "n1", State: n1, For: minutes * time.Minute}, {Name: "n2", State: n2, For: minutes * time.Minute}}
		return rollLeft(f, site.Roll{Nodes: rows}, agents).String()
	}
	agents := agentsWithOneReboot()
	assert.Contains(t, leftAt(0, nil, model.OrderWaiting, model.OrderWaiting), "no estimate")
	assert.Equal(t, "about 30m00s of work left", leftAt(60, agents, model.OrderWaiting, model.OrderWaiting))
	assert.Equal(t, "about 30m00s of work left", leftAt(0, agents, model.OrderRunning, model.OrderWaiting))
	assert.Equal(t, "about 25m00s of work left", leftAt(5, agents, model.OrderRunning, model.OrderWaiting))
	assert.Equal(t, "about 15m00s of work left", leftAt(0, agents, model.OrderSucceeded, model.OrderRunning))
	assert.Equal(t, "it takes longer than past reboots did", leftAt(20, agents, model.OrderSucceeded, model.OrderRunning))
}

func TestThisNodesDrainIsEstimatedFromItsOwnHistory(t *testing.T) {
	began := time.Unix(0, 0)
	now := began.Add(time.Minute)
	migrating := ds.DrainStatus{Node: "n1", Operation: ds.Reboot, Phase: ds.MigratingVMs, PhaseSince: began}
	stateDir := t.TempDir()
	assert.Contains(t, newDrainEstimator(stateDir).left(migrating, now).String(), "no estimate")

	require.NoError(t, host.AppendHistory(stateDir, agentsWithOneReboot()[0].Report.History[0]))
	estimator := newDrainEstimator(stateDir)
	assert.Equal(t, "about 2m00s of work left until it is drained", estimator.left(migrating, now).String())
	assert.Equal(t, "the drain takes longer than past ones did", estimator.left(migrating, now.Add(time.Hour)).String())

	hurried := migrating
	hurried.Requests = []ds.Request{{Deadline: now}}
	assert.Nil(t, estimator.left(hurried, now))
	assert.Nil(t, estimator.left(ds.DrainStatus{Phase: ds.Recovering}, now))
}
