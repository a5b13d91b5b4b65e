package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// judgeTurns checks what agents do of their own accord, at every tick.
func (w *world) judgeTurns() {
	if slices.ContainsFunc(w.nodes, func(n *node) bool { return *n.device.Shutdown > 0 }) {
		return
	}
	holders := w.ledger.Holders("", nil)
	w.judgeAway("hold a turn", func(n *node) bool { return slices.Contains(holders, n.Name) })
	w.judgeAway("are rebooting", func(n *node) bool { return !n.up && !n.dead })
}

func (w *world) judgeAway(what string, away func(*node) bool) {
	count := func(member func(*node) bool) (members, gone int) {
		for _, n := range w.nodes {
			if member(n) {
				if members++; away(n) {
					gone++
				}
			}
		}
		return members, gone
	}
	if _, gone := count(func(*node) bool { return true }); gone > w.limit {
		w.harm("limit: %d nodes %s", gone, what)
	}
	for _, label := range []string{"node-role.kubernetes.io/etcd", "kvdb"} {
		if members, gone := count(func(n *node) bool { return n.Labels[label] == "true" }); gone > max(1, (members-1)/2) {
			w.harm("quorum: %d of %d members of %s %s", gone, members, label, what)
		}
	}
}

// judgeGoing checks a reboot against all that the API could have told its agent.
func (w *world) judgeGoing(n *node) {
	w.judgeVMs(n)
	before := len(w.harms)
	w.judgeAway("are away", func(o *node) bool { return o != n && (!o.Ready || !o.up && !o.dead) })
	if len(w.harms) == before { // otherwise the faults alone have done it, and this node must belong to no such group
		w.judgeAway("are away", func(o *node) bool { return o == n || !o.Ready || !o.up && !o.dead })
	} else {
		w.harms = slices.DeleteFunc(w.harms, func(harm string) bool { return w.notItsQuorum(n, harm) })
	}
	for _, v := range w.volumes {
		holds := func(r model.Replica) bool { return r.Node == n.Name && r.WasHealthy && !r.Failed }
		if len(w.nodes) > 1 && slices.ContainsFunc(v.Replicas, holds) &&
			!slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node != n.Name && w.serves(r) }) {
			w.harm("storage: %s takes the last copy of %s", n.Name, v.Name)
		}
		if slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Rebuilding && r.RebuildFrom[0] == n.Name && v.attachedTo() != "" }) {
			w.harm("storage: %s cuts a rebuild of %s", n.Name, v.Name)
		}
	}
}

func (w *world) notItsQuorum(n *node, harm string) bool {
	return strings.HasPrefix(harm, fmt.Sprintf("tick %d: quorum", w.now)) &&
		!slices.ContainsFunc([]string{"node-role.kubernetes.io/etcd", "kvdb"}, func(label string) bool {
			return n.Labels[label] == "true" && strings.Contains(harm, label)
		})
}

func (w *world) judgeVMs(n *node) {
	for _, v := range w.vms {
		if v.node == n.Name {
			w.harm("vm: %s is on %s when it goes", v.Name, n.Name)
		}
	}
}

// unrest lists what keeps the site from being as it was, with every request done.
func (w *world) unrest() (left []string) {
	note := func(format string, args ...any) { left = append(left, fmt.Sprintf(format, args...)) }
	for _, n := range w.nodes {
		switch {
		case !n.up:
			note("%s is down", n.Name)
		case n.agent.state.Record.Op != nil || n.agent.status.Phase != ds.Idle && n.agent.status.Phase != ds.Failed:
			note("%s is %s: %v", n.Name, n.agent.status.Phase, n.agent.status.Blockers)
		case len(n.Annotations) > 0 || n.Unschedulable && n.Labels["admin"] == "":
			note("%s is marked %v, cordoned %t", n.Name, n.Annotations, n.Unschedulable)
		case n.driver.Revision != w.revision || !n.driver.Ready:
			note("%s has the driver %v", n.Name, n.driver)
		}
	}
	if len(w.ledger.Turns) > 0 {
		note("the Lease has %v", w.ledger.Turns)
	}
	for _, v := range w.vms {
		if v.Mark != nil || v.RunStrategy != v.strategy {
			note("%s is %s, marked %v", v.Name, v.RunStrategy, v.Mark)
		}
	}
	for _, m := range w.migrations {
		if m.DrainedNode != "" {
			note("the migration %s is left", m.Name)
		}
	}
	for _, v := range w.volumes {
		if v.Mark != nil || v.NumberOfReplicas != v.wanted || v.OfflineRebuilding != "ignored" {
			note("%s wants %d replicas, marked %v", v.Name, v.NumberOfReplicas, v.Mark)
		}
	}
	return left
}

// settle runs until the site has been at rest for a while, and returns what is left if it never is.
func (w *world) settle() []string {
	w.calm = true
	quiet := 0
	w.runUntil(400+120*len(w.nodes), func() bool {
		if quiet++; len(w.unrest()) > 0 {
			quiet = 0
		}
		return quiet > 2*w.maxLag+6
	})
	return w.unrest()
}
