package sim

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// obstacle keeps the drain of n0 from ending. It returns what it does at each
// tick to stay in the way, or nil. Some of them look busy all the time.
type obstacle func(w *site) (atEachTick func())

func obstacles() map[string]obstacle {
	refuse := func(w *site, key model.StepKey) {
		matches := func(action model.Action) bool { return action.Key().Verb == key.Verb && action.Key().Ref == key.Ref }
		w.AddFault(StepFault{Match: matches, Result: &model.Result{Err: "forbidden"}})
	}
	addVM := func(w *site, name string, change func(*model.VMI)) {
		vmi := w.NewVMI(name, "n0")
		change(&vmi)
		w.AddVMI(vmi)
	}
	eachMigration := func(w *site, name string, change func(*model.Migration)) func() {
		addVM(w, name, func(*model.VMI) {})
		return func() {
			for i := range w.KubeVirt.Migrations {
				if m := &w.KubeVirt.Migrations[i]; m.VMIName == name && m.InFlight() {
					change(m)
				}
			}
		}
	}
	return map[string]obstacle{
		"a budget": func(w *site) func() {
			pod := w.NewPod("queue", "n0")
			pod.Labels = labels.Set{"app": "queue"}
			w.AddPod(pod)
			w.Budgets = append(w.Budgets, model.Budget{Ref: pod.Ref, Selector: labels.SelectorFromSet(pod.Labels), Observed: true})
			return nil
		},
		"a forbidden eviction": func(w *site) func() {
			w.AddPod(w.NewPod("guarded", "n0"))
			refuse(w, model.StepKey{Verb: model.VerbRemovePod, Ref: appRef("guarded")})
			return nil
		},
		"a refused halt": func(w *site) func() {
			addVM(w, "invalid", func(vmi *model.VMI) { vmi.Policy = "stop" })
			refuse(w, model.StepKey{Verb: model.VerbSetRunStrategy, Ref: appRef("invalid")})
			return nil
		},
		"an External VM": func(w *site) func() {
			addVM(w, "external", func(vmi *model.VMI) { vmi.EvictionStrategy = "External" })
			return nil
		},
		"a VM that never starts": func(w *site) func() {
			addVM(w, "starting", func(vmi *model.VMI) { vmi.Running = false })
			return nil
		},
		"migrations that fail": func(w *site) func() {
			return eachMigration(w, "failing", func(m *model.Migration) {
				if m.Scheduled() {
					m.Phase = "Failed"
				}
			})
		},
		"a migration that never begins to copy": func(w *site) func() {
			return eachMigration(w, "hung", func(m *model.Migration) {
				if move := w.virt.moves[m.UID]; m.Scheduled() && move != nil {
					m.Phase = "PreparingTarget"
					move.ticks = 0
				}
			})
		},
		"a quota": func(w *site) func() {
			return eachMigration(w, "large", func(m *model.Migration) { m.OverQuota = true })
		},
		"one backup after another": func(w *site) func() {
			w.addVolume("backed-up", 0, 3)
			w.Volume("backed-up").Replicas = w.Volume("backed-up").Replicas[:1]
			w.Volume("backed-up").Policy = string(model.LastCopyAllow)
			return func() {
				seconds := int(w.clock.now.Seconds())
				w.Volume("backed-up").Backups = []model.Backup{{Name: nodeName(seconds / 20), Progress: seconds % 20}}
			}
		},
		"one import after another": func(w *site) func() {
			return func() {
				name := "importer-" + nodeName(int(w.clock.now.Seconds())/20)
				w.deletePods(func(pod Pod) bool { return pod.Transfer != "" && pod.Name != name })
				if !slices.ContainsFunc(w.Pods, func(pod Pod) bool { return pod.Name == name }) {
					pod := w.NewPod(name, "n0")
					pod.Transfer = "an import"
					w.AddPod(pod)
				}
			}
		},
	}
}

func TestNoObstacleKeepsTheTurnFromTheOtherNodes(t *testing.T) {
	names := slices.Sorted(maps.Keys(obstacles()))
	rapid.Check(t, func(t *rapid.T) {
		s := randomSetup(rapid.Uint64().Draw(t, "seed"), 3)
		s.limit = 1
		w := newSite(t, s)
		var persist []func()
		for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, 3, rapid.ID).Draw(t, "obstacles") {
			if atEachTick := obstacles()[name](w); atEachTick != nil {
				persist = append(persist, atEachTick)
			}
		}
		w.Commit()
		stuck := w.Hosts[0]
		w.orderReboot(stuck)

		// A wait may be allowed one stall timeout, before the timeout itself begins. The rest is the drain's real work.
		longestTurn := 2*w.Config.StallTimeout + 90*time.Second
		var held time.Duration
		othersAsked := false
		done := w.runUntil(time.Hour, func() bool {
			for _, stayInTheWay := range persist {
				stayInTheWay()
			}
			w.Commit()
			if w.Lease.Turns[stuck.Name].Held() {
				held += tick
			} else {
				held = 0
			}
			require.Less(t, held, longestTurn, "%v", Names(stuck.Seen.Status.Blockers))
			if held > 0 && !othersAsked {
				othersAsked = true
				w.orderReboot(w.Hosts[1])
				w.orderReboot(w.Hosts[2])
			}
			return w.Hosts[1].reboots == 1 && w.Hosts[2].reboots == 1
		})
		require.True(t, done, "the other nodes have not had their turn")
		require.Empty(t, w.Harms)
		steppedAside := slices.ContainsFunc(stuck.Seen.Events, func(e model.Event) bool { return e.Reason == "DrainStalled" })
		require.True(t, steppedAside || stuck.reboots == 1, "it has given up the turn without a word")
		require.NotEqual(t, ds.Failed, stuck.Seen.Status.Phase)
	})
}
