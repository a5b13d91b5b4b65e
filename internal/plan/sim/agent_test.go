package sim

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The watches of an agent. Each is behind by its own amount.
const (
	selfWatch = iota
	leaseWatch
	peerWatch
	podWatch
	kubevirtWatch
	longhornWatch
	watches
)

// agent does what the real one does around Decide.
type agent struct {
	state  plan.Snapshot
	seen   [watches]int // the tick that each watch has reached
	stuck  *state       // where its watch of the peers has gone silent
	wide   bool
	status ds.DrainStatus
	eve    ds.NodeDrainStatus
}

func (w *world) config() model.Config {
	c := model.Config{DrainTimeout: time.Hour, ActionTimeout: time.Minute, MinPeerCopies: 1, RebuildStartTimeout: 10 * time.Second,
		LastCopy: model.LastCopyCopy, MaxUnavailable: w.limit, RebootCount: 5, RebootPeriod: time.Hour,
		Quorums:  []model.Quorum{{Name: "kvdb", Selector: labels.SelectorFromSet(labels.Set{"kvdb": "true"})}},
		Rollouts: []model.Rollout{{Ref: driverRef(), Automatic: true, Evict: labels.Everything(), StateLabel: "driver", ReadyTimeout: 10 * time.Second}},
		Commands: map[model.HostCommand]bool{model.RunReboot: true, model.RunShutdown: true, model.RunOSVersion: true, model.RunStage: true,
			model.RunActivate: true, model.RunBeforeDrain: w.hooks, model.RunBeforeAction: w.hooks, model.RunAfterBoot: w.hooks}}
	switch w.without {
	case limitRule:
		c.MaxUnavailable = len(w.nodes)
	case quorumRule:
		c.Quorums = nil
	}
	return c
}

// startAgent has only the disk to go on.
func (w *world) startAgent(n *node) {
	n.agent = &agent{state: plan.Snapshot{Config: w.config(), BootID: n.boot, Attempts: model.Attempts{}}}
	if n.disk != nil {
		if err := errors.Join(json.Unmarshal(n.disk, &n.agent.state.Record), n.agent.state.Record.Check()); err != nil {
			w.harm("the record of %s: %v", n.Name, err)
		}
	}
	n.agent.catchUp(w.now, 0)
}

func (a *agent) catchUp(now, from int) {
	for i := from; i < watches; i++ {
		a.seen[i] = now + 1
	}
}

func (w *world) clock(n *node) model.Time {
	return model.Time{Wall: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(w.now)*tick + time.Duration(n.index)*time.Second),
		Up: time.Duration(w.now-n.bootedAt+1) * tick}
}

func (w *world) stepAgent(n *node) {
	a := n.agent
	for i := range a.seen {
		a.seen[i] = min(w.now, max(a.seen[i], w.now-w.random.IntN(w.maxLag+1)))
	}
	watched := w.picture(n, a.wide, func(watch int) *state {
		if watch == peerWatch && a.stuck != nil {
			return a.stuck
		}
		return w.history[a.seen[watch]]
	})
	confirm := w.decide(n, watched)
	if confirm == nil || n.agent != a {
		return
	}
	a.state.Attempts.End(*confirm, model.Result{}, w.clock(n))
	fresh := watched
	if w.without != freshRead {
		present := w.observe()
		fresh = w.picture(n, true, func(int) *state { return present })
	}
	fresh.Fresh = true
	w.decide(n, fresh)
}

func (w *world) picture(n *node, wide bool, at func(watch int) *state) model.Cluster {
	c := model.Cluster{SelfSynced: true, Self: at(selfWatch).nodes[n.index], Lease: at(leaseWatch).ledger,
		Drivers: []model.Driver{at(selfWatch).drivers[n.index]}}
	if !wide {
		return c
	}
	c.AllSynced, c.Pods = true, at(podWatch).pods[n.Name]
	c.Peers = slices.Delete(slices.Clone(at(peerWatch).nodes), n.index, n.index+1)
	c.KubeVirt, c.Longhorn = at(kubevirtWatch).kubevirt, at(longhornWatch).longhorn
	switch w.without {
	case storageGate:
		c.Longhorn = model.Longhorn{}
	case quorumRule:
		c.Self.Labels = maps.Clone(c.Self.Labels)
		delete(c.Self.Labels, "node-role.kubernetes.io/etcd")
	}
	return c
}

func (w *world) dies(n *node, what string, done bool) bool {
	return w.onWrite != nil && w.onWrite(n, what, done)
}

// decide returns the Confirm step, if there is one.
func (w *world) decide(n *node, picture model.Cluster) (confirm *model.Step) {
	a, now := n.agent, w.clock(n)
	s := a.state
	s.Cluster, s.Device, s.Lists = picture, n.device, map[string]model.RequestList{"pubsub": {Requests: n.requests}}
	d, _ := plan.Commit(s, now, func(record model.Record) error {
		if !w.dies(n, "the record", false) {
			n.disk, _ = json.Marshal(record)
			w.dies(n, "the record", true)
		}
		return nil
	})
	if n.agent != a {
		return nil
	}
	if w.onDecide != nil {
		w.onDecide(s, now, d)
	}
	a.state.Record, a.state.Memory, a.state.Commands, a.status, a.eve = d.Record, d.Memory, nil, d.Status, d.EVE
	if d.Finished != nil {
		a.state.Attempts.Forget()
	}
	if d.Resync {
		a.catchUp(w.now, 0)
		a.stuck = nil
	} else if d.Watch && !a.wide {
		a.catchUp(w.now, peerWatch)
	}
	a.wide = d.Watch
	for _, step := range d.Steps {
		a.state.Attempts.Start(step)
		if _, reads := step.Action.(model.Confirm); reads {
			confirm = &step
			continue
		}
		what := step.Key().String()
		if w.dies(n, what, false) {
			return nil
		}
		result := w.take(n, step)
		if n.agent != a || w.dies(n, what, true) {
			return nil
		}
		a.state.Attempts.End(step, result, now)
	}
	return confirm
}

func (w *world) take(n *node, s model.Step) model.Result {
	if run, onHost := s.Action.(model.Run); onHost {
		return w.runCommand(n, run)
	}
	if w.calm || w.random.Float64() >= w.faultRate {
		return w.apply(n, s)
	}
	if w.random.IntN(2) == 0 {
		w.apply(n, s)
	}
	return model.Result{Err: "the connection has broken"}
}

func (w *world) runCommand(n *node, run model.Run) model.Result {
	switch run.Command {
	case model.RunOSVersion:
		return model.Result{Output: n.osVersion + "\n"}
	case model.RunActivate:
		n.nextVersion = run.OSVersion
	case model.RunReboot:
		if n.actionFails {
			return model.Result{Err: "exit status 1"}
		}
		w.judgeGoing(n)
		n.reboots++
		w.powerOff(n, bootTicks)
	case model.RunShutdown:
		w.judgeVMs(n)
		w.powerOff(n, 0)
	}
	return model.Result{}
}
