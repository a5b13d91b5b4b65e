package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
)

// This file says what would be hurt if a host went now. It goes by the true
// state of the world, and shares no code with the rules that it judges.

// hazards lists all but the host's own guests.
func (h *Host) hazards() []string {
	w := h.world
	if len(w.Nodes) == 1 || h.siteStops() {
		return nil // there is nowhere to drain to
	}
	away := func(node model.Node) bool {
		peer := w.Host(node.Name)
		return node.Name == h.Name || !node.Ready || peer != nil && peer.byAction
	}
	hazards := w.tooMany(h.Name, "are away", away)
	if !hasOverride(h.Seen.Status, model.Overrides{AcceptLoss: true}) {
		hazards = append(hazards, h.storageHazards()...)
	}
	return hazards
}

func (h *Host) guests() (names []string) {
	for _, vmi := range h.world.KubeVirt.VMIs {
		if vmi.Node == h.Name {
			names = append(names, vmi.Name)
		}
	}
	return names
}

// siteStops reports whether this host and every peer that is up has been asked to shut down.
func (h *Host) siteStops() bool { return h.stopsWith(h.world.Nodes) }

// stopsWith is siteStops with the Nodes as someone has seen them.
func (h *Host) stopsWith(nodes []model.Node) bool {
	w := h.world
	staysAtWork := func(node model.Node) bool {
		runsNothing := node.IsTieBreaker() || w.Lease.Turns[node.Name].Purpose == model.KindMaintenance
		return node.Ready && !runsNothing && !w.askedToShutDown(node.Name)
	}
	return w.askedToShutDown(h.Name) && !slices.ContainsFunc(nodes, staysAtWork)
}

func (w *World) askedToShutDown(node string) bool {
	h := w.Host(node)
	return h != nil && h.judged.askedToShutDown || w.Lease.Turns[node].Shutdown
}

// seemsToServe also counts the replica of a peer whose power cut no condition shows yet, as the judge of quorums does.
// A peer that has gone down in its turn, or whose kubelet has reported Longhorn's pods anew, has left a trace.
func (w *World) seemsToServe(r model.Replica) bool {
	h, node := w.Host(r.Node), w.Node(r.Node)
	isUnreported := h != nil && (h.manager.stage == managerOff || h.manager.stage == managerUnlisted && !h.manager.marked)
	isCutUnseen := isUnreported && node != nil && node.Ready && !w.Lease.Turns[r.Node].Held()
	return w.serves(r) || isCutUnseen && r.HoldsData() && w.Longhorn.Nodes[r.Node].InstanceManagers[dataEngine]
}

func (h *Host) storageHazards() (hazards []string) {
	w := h.world
	for _, v := range w.Longhorn.Volumes {
		if !slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node == h.Name && r.HoldsData() }) {
			continue
		}
		policy := cmp.Or(strings.ToLower(strings.TrimSpace(v.Policy)), string(w.Config.LastCopy))
		turn := w.Lease.Turns[h.Name]
		restartsAfterStop := turn.KeepsPower && !turn.Shutdown // the volume has been offline since then
		mayGoOffline := (policy == string(model.LastCopyAllow) || restartsAfterStop) && v.Detached
		if !mayGoOffline && !slices.ContainsFunc(v.Replicas, func(r model.Replica) bool { return r.Node != h.Name && w.seemsToServe(r) }) {
			hazards = append(hazards, fmt.Sprintf("storage: %s takes the last copy of %s", h.Name, v.Name))
		}
		readsFromHere := func(r model.Replica) bool {
			target := w.Node(r.Node)
			return r.Rebuilding && slices.Contains(r.RebuildFrom, h.Name) && target != nil && target.Ready
		}
		if v.Attached && slices.ContainsFunc(v.Replicas, readsFromHere) {
			hazards = append(hazards, fmt.Sprintf("storage: %s cuts a rebuild of %s", h.Name, v.Name))
		}
	}
	return hazards
}

// tooMany checks the limit, and the quorum of each group that the node is in.
func (w *World) tooMany(node, what string, counts func(model.Node) bool) (hazards []string) {
	counted := w.nodeNames(counts)
	limit := w.Config.MaxUnavailable
	if w.Config.MaxUnavailablePercent {
		limit = max(1, limit*len(w.Nodes)/100)
	}
	if len(counted) > limit {
		hazards = append(hazards, fmt.Sprintf("limit: %v %s", counted, what))
	}
	groups := [][]string{w.etcdMembers()}
	for _, quorum := range w.Config.Quorums {
		groups = append(groups, w.nodeNames(func(n model.Node) bool { return quorum.Selector.Matches(n.Labels) }))
	}
	for _, members := range groups {
		gone := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !slices.Contains(counted, name) })
		if spare := max(1, (len(members)-1)/2); slices.Contains(members, node) && len(gone) > spare {
			hazards = append(hazards, fmt.Sprintf("quorum: of %v, %v %s", members, gone, what))
		}
	}
	return hazards
}

// judgeTurnTaken checks the Lease once a node has taken a turn in it.
func (w *World) judgeTurnTaken(node string) {
	if h := w.Host(node); h != nil && (h.siteStops() || h.judged.asksWithSite) {
		return
	}
	for _, hazard := range w.tooMany(node, "hold a turn", func(n model.Node) bool { return w.Lease.Turns[n.Name].Held() }) {
		w.harm("%s", hazard)
	}
}

// judgeDriverRestart checks that a rollout which drains has left no guest on the node.
func (w *World) judgeDriverRestart(driver *Driver) {
	drains := slices.ContainsFunc(w.Config.Rollouts, func(r model.Rollout) bool { return r.Ref == driver.Ref && r.Evict != nil && r.Evict.Empty() })
	if !drains || driver.Pod.Terminating {
		return
	}
	for _, guest := range w.Host(driver.Node).guests() {
		w.harm("vm: %s is on %s when its driver restarts", guest, driver.Node)
	}
}
