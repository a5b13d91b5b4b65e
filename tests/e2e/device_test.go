package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/tests/lab"
)

func TestUpdateIsStagedThenActivatedAndRetriedOnlyOnRequest(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	n3.OrderUpdate("2.0", false)
	l.Await("the update is staged", func() bool { return len(n3.History().Actions) == 1 })
	l.Hold("n3 takes work", time.Second, func() bool { return !n3.History().Cordoned })

	n3.SetOutcome(lab.Activate, lab.DoesNothing)
	n3.OrderUpdate("2.0", true)
	n3.AwaitBack(1)
	l.Await("the fallback is reported", func() bool {
		failure := n3.Status().Failure
		return failure != nil && failure.Reason == drainstatus.ReasonUpdateFailed
	})
	l.Hold("no reboot loop", 2*time.Second, func() bool { return !n3.History().Cordoned })
	assert.Equal(t, []lab.Action{lab.Stage, lab.Activate, lab.Reboot}, n3.History().Actions)

	n3.SetOutcome(lab.Activate, lab.Works)
	n3.Configure(func(c *lab.DeviceConfig) { c.BaseOS.Retry.Counter++ })
	n3.AwaitBack(2)
	assert.Nil(t, n3.AwaitPhase(drainstatus.Idle).Failure)
	assert.Equal(t, "2.0", n3.OSVersion())
	l.AwaitNoMarks()
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	l := start(t, lab.Site{Bare: true, Agents: []string{"n3"}})
	n3 := l.Node("n3")
	for _, file := range []string{"device.json", "run/zedagent/NodeDrainRequest/global.json"} {
		n3.WriteFile(file, `{"reboot": {"coun`)
		warning := n3.AwaitWarning(drainstatus.ReasonBadInput, n3.Path(file))
		assert.NotEmpty(t, warning.Message)
		l.Await("the log names "+file, func() bool { return strings.Contains(n3.Log(), n3.Path(file)) })
	}
	assert.Equal(t, drainstatus.Idle, n3.Status().Phase)

	n3.Withdraw("zedagent")
	n3.Configure(func(*lab.DeviceConfig) {})
	l.Await("the warnings go", func() bool { return len(n3.Status().Warnings) == 0 })
	l.Hold("the old counters order nothing", time.Second, func() bool { return n3.Status().Phase == drainstatus.Idle })
	assert.Zero(t, n3.API.Count(changesSite))

	assert.Zero(t, n3.StopAgent())
	n3.Reconfigure("drain: {timeuot: 1h}")
	n3.StartAgent()
	assert.Regexp(t, `timeuot.*timeout`, n3.AwaitWarning(drainstatus.ReasonBadConfig, n3.Path("zedkube.yaml")).Message)
	assert.Regexp(t, `timeuot.*timeout`, n3.Log())
}
