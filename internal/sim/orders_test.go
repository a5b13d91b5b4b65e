package sim

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// orderAll creates a NodeOperation for every node, and returns the function that reads its status.
func (w *site) orderAll(request model.Request) (status func() model.OrderStatus) {
	i := len(w.Orders)
	w.Orders = append(w.Orders, w.NewOrder(fmt.Sprint("order", i), request, w.nodeNames(func(model.Node) bool { return true })...))
	w.Commit()
	return func() model.OrderStatus { return w.Orders[i].Status }
}

func TestAnOrderRebootsEachNodeOnceInAStorm(t *testing.T) {
	for seed := range seeds(15) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newSite(t, randomSetup(seed, 3+int(seed%3)))
			status := w.orderAll(model.Request{Kind: model.KindReboot})
			for range 150 {
				if h := w.Hosts[w.random.IntN(len(w.Hosts))]; h.powered {
					w.mayStrike(h)
				}
				w.Run(tick)
			}
			w.runUntil(10*time.Minute, func() bool { return status().State.Ended() })
			w.finish(t)
			assert.Equal(t, model.OrderSucceeded, status().State, status().Message)
			for _, h := range w.Hosts {
				assert.LessOrEqual(t, h.reboots, 1, "reboots of %s", h.Name)
				assert.Positive(t, h.boots, "boots of %s", h.Name)
			}
		})
	}
}

func TestAVersionThatFailsIsTriedOnOneNodeOnly(t *testing.T) {
	sources := map[string]func(*site){
		"the controller": func(w *site) {
			for _, h := range w.Hosts {
				w.orderUpdate(h)
			}
		},
		"an order": func(w *site) { w.orderAll(model.Request{Kind: model.KindUpdate, Params: model.Params{Version: "2"}}) },
	}
	for name, order := range sources {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				t.Parallel()
				s := randomSetup(seed, 4)
				s.limit = 1
				w := newSite(t, s)
				activates := func(action model.Action) bool { return action.Key() == model.Run{Command: model.RunActivate}.Key() }
				w.AddFault(StepFault{Match: activates, Result: &model.Result{}}) // so the old version boots
				order(w)
				w.Run(10 * time.Minute)
				reboots := 0
				for _, h := range w.Hosts {
					reboots += h.reboots
					assert.Empty(t, h.Marks())
				}
				assert.Equal(t, 1, reboots)
				assert.Empty(t, w.Harms)
			})
		}
	}
}

// waysIntoEachState each bring n0 through some states, in which a deadline then finds it.
func waysIntoEachState() map[string]func(*site, *Host) {
	askToSkip := model.Request{Origin: model.Origin{Source: "cli"}, Kind: model.KindReboot, Params: model.Params{Overrides: model.Overrides{WithoutAPI: true}}}
	return map[string]func(*site, *Host){
		"an update": (*site).orderUpdate,
		"a reboot that does not happen": func(w *site, h *Host) {
			w.AddFault(StepFault{Match: func(a model.Action) bool { return a.Key() == model.Run{Command: model.RunReboot}.Key() }, Result: &model.Result{}})
			w.orderReboot(h)
		},
		"a reboot that fails": func(w *site, h *Host) {
			failed := &model.Result{Err: "exit status 1"}
			w.AddFault(StepFault{Match: func(a model.Action) bool { return a.Key() == model.Run{Command: model.RunReboot}.Key() }, Result: failed})
			w.orderReboot(h)
		},
		"a drain that is asked again": func(w *site, h *Host) {
			w.requestDrain(h)
			w.alarm(time.Minute, func() {
				if h.boots == 0 {
					w.requestDrain(h)
				}
			})
		},
		"a hold in mid-drain": func(w *site, h *Host) {
			w.Paused[Migration] = true
			w.orderReboot(h)
			w.alarm(10*time.Second, func() {
				w.Node(h.Name).Annotations = with(w.Node(h.Name).Annotations, model.HoldAnnotation, "audit")
				w.Commit()
			})
		},
		"a shutdown of the site": func(w *site, _ *Host) {
			for _, h := range w.Hosts {
				w.orderShutdown(h)
			}
		},
		"a reboot without the API": func(w *site, h *Host) {
			w.API.Down = true
			w.Commit()
			h.Submit(askToSkip)
		},
		"nothing": func(*site, *Host) {},
	}
}

func TestADeadlineIsMetFromEveryState(t *testing.T) {
	const deadline = 2 * time.Minute
	siteSetup := setup{nodes: 3, etcd: 3, limit: 1, vmsPerNode: 1, pinned: true, hostHooks: true, lag: tick / 2}
	met := map[model.State]bool{}
	for name, play := range waysIntoEachState() {
		for _, state := range statesOf(t, siteSetup, play) {
			met[state] = true
			t.Run(fmt.Sprint(state, " of ", name), func(t *testing.T) {
				w := newSite(t, siteSetup)
				n0 := w.Hosts[0]
				play(w, n0)
				require.True(t, w.runToState(n0, state))

				// Each node's own UPS client asks, as NUT does.
				for _, h := range w.Hosts {
					h.Submit(model.Request{Origin: model.Origin{Source: "cli"}, Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: deadline}})
				}
				ranShutdown := func(h *Host) bool {
					return slices.ContainsFunc(h.Seen.Steps, func(a model.Action) bool { return a.Key() == model.Run{Command: model.RunShutdown}.Key() })
				}
				// The reboot that is already running takes the agent with it. Then the UPS's client asks again.
				askedAgain := n0.boots
				allOff := w.runUntil(deadline, func() bool {
					if n0.boots > askedAgain && !ranShutdown(n0) {
						askedAgain = n0.boots
						n0.Submit(model.Request{Origin: model.Origin{Source: "cli"}, Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: deadline / 2}})
					}
					return !slices.ContainsFunc(w.Hosts, func(h *Host) bool { return h.powered || !ranShutdown(h) })
				})
				require.True(t, allOff)
				if !w.API.Down {
					assert.Empty(t, w.virt.killed, "VMs that lost their power")
				}

				w.API.Down = false
				w.Paused[Migration] = false
				w.ClearFaults()
				delete(w.Node("n0").Annotations, model.HoldAnnotation)
				for _, h := range w.Hosts {
					h.PowerOn()
				}
				w.finish(t)
				for vm := range w.strategies {
					if len(w.virt.killed) == 0 || w.strategies[vm] == model.RunAlways {
						assert.NotEmpty(t, w.nodeOf(vm), "the node of %s", vm)
					}
				}
			})
		}
	}
	assert.Len(t, met, 14, "every state but Hurrying itself: %v", slices.Sorted(maps.Keys(met)))
}

// statesOf lists the states in which n0 comes to rest, if only for a moment.
func statesOf(t *testing.T, s setup, play func(*site, *Host)) (states []model.State) {
	w := newSite(t, s)
	n0 := w.Hosts[0]
	w.hooks.decided = func(d decision) {
		if state := stateOf(d); d.host == n0 && !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	play(w, n0)
	w.Run(3 * time.Minute)
	if len(states) == 0 {
		return []model.State{model.Idle}
	}
	return states
}

func stateOf(d decision) model.State {
	if d.Record.Op == nil {
		return model.Idle
	}
	return d.Record.Op.State
}

func (w *site) runToState(h *Host, state model.State) bool {
	const step = 5 * time.Millisecond
	for range 3 * time.Minute / step {
		if h.process != nil && stateOf(h.process.last) == state {
			return true
		}
		w.Run(step)
	}
	return false
}
