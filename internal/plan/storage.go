package plan

import (
	"fmt"
	"slices"
	"time"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// unsureFor is how long a live peer's copy may stay unconfirmed, as it is for a
// moment whenever a volume attaches, before it counts as missing.
const unsureFor = 2 * time.Minute

type storageJob struct {
	clear    bool // the gate is open
	rebuilds int
	copies   []extraCopy
	// offline are the volumes that go down with this node, and whose users must stop.
	offline       []Volume
	users         []user // of those, to be scaled down
	offlineClaims map[Ref]Volume
	rebuilding    map[Ref]bool // by claim
}

func (j storageJob) goesOffline(v Volume) bool {
	return slices.ContainsFunc(j.offline, func(o Volume) bool { return o.Name == v.Name })
}

// surveyStorage is the storage gate.
func (d *decider) surveyStorage() storageJob {
	j := storageJob{offlineClaims: map[Ref]Volume{}, rebuilding: map[Ref]bool{}}
	j.clear = !d.blocked(func() {
		for _, v := range d.Cluster.Longhorn.Volumes {
			if !d.nowhere { // there every volume detaches first, so no copy is needed elsewhere
				d.checkVolume(v, &j)
			}
		}
	})
	return j
}

func (d *decider) checkVolume(v Volume, j *storageJob) {
	subject := about(ds.KindVolume, v.Ref)
	acceptLoss := d.overrides().AcceptLoss
	if v.Layout != "" {
		if !acceptLoss {
			d.block(subject, ds.ReasonUnknownLayout, fmt.Sprintf("its data is laid out as %q, so its copies cannot be counted", v.Layout),
				"check it yourself, and ask with --accept-redundancy-loss")
		}
		return
	}
	if !v.Detached && slices.ContainsFunc(v.Replicas, func(r Replica) bool { return r.Rebuilding && !r.Failed && d.live(r.Node) }) {
		j.rebuilding[v.Claim] = true
	}
	c := d.census(v)
	if !c.local && (v.Faulted || !slices.Contains(v.AttachedTo, d.self.Name) || !slices.ContainsFunc(v.Replicas, Replica.HoldsData)) {
		return
	}
	need := d.Config.MinPeerCopies
	if acceptLoss {
		need = 1
	}
	short := len(c.peers) < need
	switch {
	case acceptLoss && !short:
	case len(c.rebuilding) > 0 && !acceptLoss:
		for _, r := range c.rebuilding {
			j.rebuilds++
			d.awaitRebuild(v, r)
		}
	case !acceptLoss && d.rebuildDue(v):
	case !short:
	case len(c.peers)+len(c.leaving) >= need:
		// Two holders could wait for each other, so this one makes way.
		d.block(subject, ds.ReasonCopyUnconfirmed, fmt.Sprintf("its copy on %s goes down with that node's turn", d.nodeNames(c.leaving)), "wait until that node is back")
	case len(c.peers)+len(c.unsure) >= need && !d.lasted(clusterTimer+"unsure/"+v.Name, unsureFor):
		d.wait(subject, ds.ReasonCopyUnconfirmed, fmt.Sprintf("Longhorn does not report its copy on %s as usable yet", d.nodeNames(c.unsure)),
			"wait; if it stays so, check that node's disk and instance manager")
	default:
		d.decideLastCopy(v, c, need, j)
	}
}

// rebuildDue covers the gaps in which Longhorn is about to rebuild but no object says so.
func (d *decider) rebuildDue(v Volume) bool {
	if !v.Attached || v.CopiedBy(d.self.Name) || !d.degraded(v) {
		return false
	}
	peers := d.takers(v, 1, true)
	return len(peers) > 0 && d.awaitRebuildStart(v, peers[0])
}

// awaitRebuildStart reports whether it still waits. It gives up after storage.rebuildStartTimeout.
func (d *decider) awaitRebuildStart(v Volume, node string) bool {
	subject, limit := about(ds.KindVolume, v.Ref), d.Config.RebuildStartTimeout
	where := d.nodeNames([]string{node})
	if d.lasted(clusterTimer+"due/"+node+"/"+v.Name, limit) {
		d.warn(subject, ds.ReasonRebuildOverdue, fmt.Sprintf("no rebuild on %s has started within %s, so it is not waited for", where, short(limit)),
			"see the volume's conditions and events in Longhorn")
		return false
	}
	d.wait(subject, ds.ReasonRebuildDue, "it is degraded, and a rebuild on "+where+" is due",
		"wait; the rule lapses if none starts within "+short(limit))
	return true
}

func (d *decider) awaitRebuild(v Volume, r Replica) {
	subject := about(ds.KindVolume, v.Ref)
	subject.Percent = &r.Progress
	message := fmt.Sprintf("the copy on %s is %d%% rebuilt", d.nodeNames([]string{r.Node}), r.Progress)
	if len(r.RebuildFrom) > 0 {
		message += " from " + d.nodeNames(r.RebuildFrom)
	}
	if left := d.timeLeft(r); left > 0 {
		subject.SecondsLeft = int(left.Seconds())
		message += ", about " + short(left) + " left"
	}
	d.wait(subject, ds.ReasonRebuildInProgress, message, "wait for the rebuild")
}

// timeLeft extends the rate since the rebuild was first seen. It changes only
// with the progress, so that the status is not written again for nothing.
func (d *decider) timeLeft(r Replica) time.Duration {
	seen, known := d.Memory.rebuilds[r.Name]
	switch {
	case !known || r.Progress < seen.percent:
		seen = sample{from: r.Progress, at: d.now.Up}
	case r.Progress > seen.percent:
		seen.left = max(time.Second, (d.now.Up-seen.at)/time.Duration(r.Progress-seen.from)*time.Duration(100-r.Progress)).Round(time.Second)
	}
	seen.percent = r.Progress
	d.out.Memory.rebuilds[r.Name] = seen
	return seen.left
}

// awaitOwnReplicas keeps the turn until this node is as useful as before, unless that cannot happen.
func (d *decider) awaitOwnReplicas() {
	node, known := d.Cluster.Longhorn.Nodes[d.self.Name]
	if !known || d.self.Unschedulable {
		return
	}
	managerDown := false
	for _, v := range d.Cluster.Longhorn.Volumes {
		here := slices.IndexFunc(v.Replicas, func(r Replica) bool { return r.Node == d.self.Name })
		managerDown = managerDown || here >= 0 && !node.InstanceManagers[v.DataEngine]
		rebuild := slices.IndexFunc(v.Replicas, func(r Replica) bool { return r.Rebuilding && !r.Failed && d.live(r.Node) })
		wanted := v.Attached && d.degraded(v) && (d.couldTake(v, d.self.Name, false) || rebuild >= 0 && v.Replicas[rebuild].Node == d.self.Name)
		switch {
		case wanted && rebuild >= 0: // ours, or the one before ours
			d.out.Status.Progress.Rebuilds++
			d.awaitRebuild(v, v.Replicas[rebuild])
		case wanted:
			d.awaitRebuildStart(v, d.self.Name)
		}
	}
	if managerDown && !d.lasted(clusterTimer+"manager", d.Config.RebuildStartTimeout) {
		d.wait(aboutNode(d.self.Name), ds.ReasonNodeNotReady, "Longhorn's instance manager is starting", "wait; if it stays so, see its pod")
	}
}
