package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func withHeartbeats(config *model.Config) { config.Heartbeat = model.HeartbeatEvery }

func TestAHundredIdleAgentsGiveUpOnADeadOneCheaply(t *testing.T) {
	readers := map[string]bool{}
	w := newSite(t, setup{seed: 1, nodes: 100, etcd: 3, limit: 1, hooks: hooks{config: withHeartbeats}})
	w.hooks.decided = func(d decision) {
		if d.WatchAll {
			readers[d.Status.Node] = true
		}
	}
	w.Host("n7").stopAgent()
	w.Orders = append(w.Orders, w.NewOrder("roll", model.Request{Kind: model.KindReboot}, "n7"))
	w.Commit()
	w.Run(90 * time.Second)

	assert.Equal(t, ds.ReasonAgentDead, w.Orders[0].Status.Entry("n7").Reason)
	steps := map[model.Verb]int{}
	for _, h := range w.Hosts {
		for _, step := range h.Seen.Steps {
			steps[step.Key().Verb]++
		}
	}
	assert.Less(t, len(readers), 15, "agents that have read the cluster")
	assert.Less(t, steps[model.VerbReadNode], 15)
	assert.Less(t, steps[model.VerbSetOrderStatus], 15)
	assert.Empty(t, w.Harms)
}

func TestALongRollWithHeartbeatsGivesUpOnNoLiveAgent(t *testing.T) {
	for seed := range seeds(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := randomSetup(seed, 5)
			s.faultRate = 0 // a node that goes down before its report has arrived does read as dead
			s.hooks.config = withHeartbeats
			s.hooks.write = func(_ *World, step *model.Step) {
				if write, ok := step.Action.(model.SetOrderStatus); ok {
					assert.Zero(t, write.Status.Count(model.OrderFailed), write.Status.Message)
				}
			}
			w := newSite(t, s)
			w.timing.Boot = 4 * time.Minute // longer than an agent may be silent
			status := w.orderAll(model.Request{Kind: model.KindReboot})
			w.runUntil(time.Hour, func() bool { return status().State.Ended() })
			assert.Equal(t, model.OrderSucceeded, status().State, status().Message)
			assert.Empty(t, w.Harms)
		})
	}
}

func TestANodeThatWasOffRunsNoOrderThatABackupBringsBack(t *testing.T) {
	for _, kind := range []model.Kind{model.KindReboot, model.KindShutdown} {
		t.Run(string(kind), func(t *testing.T) {
			w := newSite(t, setup{seed: 1, nodes: 4, etcd: 3, limit: 1, hooks: hooks{config: withHeartbeats}})
			h := w.Host("n3")
			h.PowerOff()
			order := func(period time.Duration) model.OrderEntry {
				w.Orders = []model.Order{w.NewOrder("old", model.Request{Kind: kind}, h.Name)}
				w.Commit()
				w.Run(period)
				return w.Orders[0].Status.Entry(h.Name)
			}
			assert.Equal(t, ds.ReasonAgentDead, order(5*time.Minute).Reason)
			w.Orders = nil
			w.Commit()
			h.PowerOn()
			w.Run(5 * time.Minute)
			boots := h.boots

			assert.Equal(t, model.OrderDropped, order(10*time.Minute).State)
			assert.True(t, h.powered)
			assert.Equal(t, boots, h.boots)
			assert.Empty(t, w.Harms)
		})
	}
}
