package estimate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func reboot(drain float64) model.Summary {
	return model.Summary{Operation: ds.Reboot, Outcome: model.Succeeded, Timings: []ds.Timing{
		{Phase: ds.Blocked, Seconds: 9000}, {Phase: ds.WaitingForTurn, Seconds: 900},
		{Phase: ds.MigratingVMs, Seconds: drain}, {Phase: ds.Complete, Seconds: 60}, {Phase: ds.Recovering, Seconds: 30},
	}}
}

func TestATurnIsTheMedianOfTheUsualReboots(t *testing.T) {
	failed, skipped, keptOut, shutdown, retried := reboot(1), reboot(1), reboot(1), reboot(1), reboot(1)
	retried.Timings = append(retried.Timings, ds.Timing{Phase: ds.BackingOut, Seconds: 1})
	failed.Outcome = model.Failed
	skipped.Message = "the API cannot be read"
	keptOut.Requests = []ds.Request{{Source: model.CommandSource, Operation: ds.Drain}}
	shutdown.Operation = ds.Shutdown
	site := Site{History: map[string][]model.Summary{
		"n1": {reboot(10), reboot(500), reboot(20), failed, skipped, keptOut, shutdown, retried},
		"n2": {reboot(40)},
		"n3": {failed},
	}}

	own := site.TimesOf("n1", ds.Reboot)
	assert.Equal(t, Times{Drain: 20 * time.Second, Down: time.Minute, Total: 110 * time.Second, Samples: 3}, own)
	assert.Equal(t, own.Total, own.For(ds.Update))
	assert.Equal(t, own.Drain, own.For(ds.Shutdown))
	assert.Equal(t, Times{Drain: 30 * time.Second, Down: time.Minute, Total: 2 * time.Minute, Samples: 4, OfPeers: true}, site.TimesOf("n3", ds.Reboot))
	assert.Zero(t, Site{History: map[string][]model.Summary{"n3": {failed}}}.TimesOf("n3", ds.Reboot))
}

func TestAnUpdateStandsInForARebootOnlyWhereThereIsNone(t *testing.T) {
	update := reboot(10)
	update.Operation = ds.Update
	update.Timings = append(update.Timings, ds.Timing{Phase: ds.OnTrial, Seconds: 600})
	site := Site{History: map[string][]model.Summary{"n1": {update}}}
	ofUpdate := Times{Drain: 10 * time.Second, Down: time.Minute, Total: 700 * time.Second, Samples: 1}
	assert.Equal(t, ofUpdate, site.TimesOf("n1", ds.Reboot))

	site.History["n2"] = []model.Summary{reboot(10)}
	assert.Equal(t, 100*time.Second, site.TimesOf("n1", ds.Reboot).Total)
	assert.Equal(t, ofUpdate, site.TimesOf("n1", ds.Update))
}

func TestARollKeepsToTheLimitAndTheQuorums(t *testing.T) {
	etcd := map[string]string{"node-role.kubernetes.io/etcd": "true"}
	nodes := []model.Node{{Name: "a", Labels: etcd}, {Name: "b", Labels: etcd}, {Name: "c", Labels: etcd}, {Name: "d"}, {Name: "e"}, {Name: "f"}}
	for i := range nodes {
		nodes[i].Ready = true
	}
	for name, c := range map[string]struct {
		limit int
		work  map[string]time.Duration
		want  time.Duration
	}{
		"one at a time":            {1, map[string]time.Duration{"d": 2, "e": 2, "f": 4}, 8},
		"two at a time":            {2, map[string]time.Duration{"a": 2, "d": 2, "e": 2, "f": 2}, 4},
		"a last round of one":      {2, map[string]time.Duration{"d": 2, "e": 2, "f": 2}, 4},
		"one node takes longest":   {3, map[string]time.Duration{"d": 9, "e": 1, "f": 1}, 9},
		"etcd spares one of three": {3, map[string]time.Duration{"a": 2, "b": 2, "c": 2}, 6},
	} {
		assert.Equal(t, c.want, Site{Config: model.Config{MaxUnavailable: c.limit}, Nodes: nodes}.Roll(c.work), name)
	}
}

func TestOnlyANodeWithReplicasInUseOutlastsReplenishment(t *testing.T) {
	longhorn := model.Longhorn{ReplenishmentWait: 10 * time.Minute, Volumes: []model.Volume{
		{Attached: true, Replicas: []model.Replica{{Node: "n1", WasHealthy: true}}},
		{Detached: true, Replicas: []model.Replica{{Node: "n2", WasHealthy: true}}},
	}}
	slow := Times{Down: 11 * time.Minute}
	assert.True(t, slow.OutlastsReplenishment("n1", longhorn))
	assert.False(t, slow.OutlastsReplenishment("n2", longhorn))
	assert.False(t, Times{Down: 9 * time.Minute}.OutlastsReplenishment("n1", longhorn))
}

func TestADrainCountsIfItsRequesterHasRebootedTheNode(t *testing.T) {
	counts := func(request ds.Request, timings []ds.Timing) bool {
		request.Operation = ds.Drain
		drain := model.Summary{Operation: ds.Drain, Outcome: model.Succeeded, Requests: []ds.Request{request}, Timings: timings}
		return Site{History: map[string][]model.Summary{"n1": {drain}}}.TimesOf("n1", ds.Reboot).Samples == 1
	}
	booted := reboot(10).Timings
	assert.True(t, counts(ds.Request{Source: "zedagent"}, booted))
	assert.True(t, counts(ds.Request{Source: "fleetlock"}, booted))
	assert.False(t, counts(ds.Request{Source: "zedagent"}, []ds.Timing{{Phase: ds.Complete, Seconds: 1}}))
	assert.False(t, counts(ds.Request{Source: "order/disk-swap"}, booted))
	assert.False(t, counts(ds.Request{Source: "lease", Purpose: string(model.KindMaintenance)}, booted))
}

func TestNodesThatAreAwayTakeUpRoomInARoll(t *testing.T) {
	etcd := map[string]string{"node-role.kubernetes.io/etcd": "true"}
	rollWith := func(limit int, others ...model.Node) time.Duration {
		nodes := append([]model.Node{{Name: "a", Labels: etcd}, {Name: "b", Labels: etcd}}, others...)
		return Site{Config: model.Config{MaxUnavailable: limit}, Nodes: nodes}.Roll(map[string]time.Duration{"a": 2, "b": 2})
	}
	member := func(name string, ready bool) model.Node { return model.Node{Name: name, Labels: etcd, Ready: ready} }
	c, d, e := member("c", true), member("d", true), member("e", true)
	inMaintenance := model.Node{Name: "m", Ready: true, Unschedulable: true, Annotations: map[string]string{model.CordonAnnotation: "boot"}}

	assert.EqualValues(t, 2, rollWith(2, c, d, e), "the rolling nodes may be away themselves")
	assert.EqualValues(t, 4, rollWith(2, c, d, e, inMaintenance))
	assert.EqualValues(t, 4, rollWith(1, c, d, e, inMaintenance))
	assert.EqualValues(t, 4, rollWith(3, c, d, member("e", false)), "etcd spares only one more")
}

func TestTheDrainLeftCountsDownOnlyWithTheTurn(t *testing.T) {
	since := time.Unix(0, 0)
	left := func(phase ds.Phase, past ...ds.Timing) time.Duration {
		return Times{Drain: time.Minute}.DrainLeft(ds.DrainStatus{Phase: phase, PhaseSince: since, Timings: past}, since.Add(10*time.Second))
	}
	assert.Equal(t, time.Minute, left(ds.WaitingForTurn, ds.Timing{Phase: ds.Blocked, Seconds: 900}))
	assert.Equal(t, 20*time.Second, left(ds.EvictingPods, ds.Timing{Phase: ds.MigratingVMs, Seconds: 30}))
	assert.Zero(t, left(ds.EvictingPods, ds.Timing{Phase: ds.MigratingVMs, Seconds: 90}))
}
