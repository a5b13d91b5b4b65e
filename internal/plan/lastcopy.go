package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	. "github.com/zedkube/zedkube/internal/model"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// extraCopy is a volume that gets more replicas for the time of the operation.
type extraCopy struct {
	Volume
	wanted int
}

// decideLastCopy applies the policy to a volume with too few copies on other
// nodes, and no rebuild that would change that.
func (d *decider) decideLastCopy(v Volume, c census, need int, j *storageJob) {
	subject := about(ds.KindVolume, v.Ref)
	policy := d.lastCopyPolicy(v)
	facts := fmt.Sprintf("it has %s on other nodes, and needs %d", count(len(c.peers), "good copy", "good copies"), need)
	if len(c.peers) == 0 && c.local {
		facts = "its only good copy is on this node"
	}
	switch {
	case policy == LastCopyAllow || d.overrides().AcceptLoss:
		if len(c.peers) > 0 || !c.local {
			return // it stays up, or this node is not what keeps it up
		}
		j.offline = append(j.offline, v)
		j.offlineClaims[v.Claim] = v
		d.foresee(TakeOffline, ds.KindVolume, v.Ref, facts)
		d.warn(subject, ds.ReasonVolumeGoesOffline, facts+", so its users stop until the node is back", "give it more replicas")
	case policy == LastCopyCopy:
		d.planCopy(v, c, need, facts, j)
	case policy == LastCopyWait:
		d.block(subject, ds.ReasonLastCopy, facts, fmt.Sprintf("give it a replica on another node, or annotate it %s=copy or allow", LastCopyAnnotation))
	default:
		d.block(subject, ds.ReasonLastCopy, fmt.Sprintf("%s, and %s is %q", facts, LastCopyAnnotation, v.Policy), "set it to wait, copy or allow")
	}
}

func (d *decider) lastCopyPolicy(v Volume) LastCopy {
	return cmp.Or(LastCopy(strings.ToLower(strings.TrimSpace(v.Policy))), d.Config.LastCopy)
}

func (d *decider) planCopy(v Volume, c census, need int, facts string, j *storageJob) {
	subject, lh := about(ds.KindVolume, v.Ref), d.Cluster.Longhorn
	ours := v.CopiedBy(d.self.Name)
	missing := need - len(c.peers)
	var obstacle string
	switch {
	case v.StrictLocal:
		obstacle = "Longhorn gives a strict-local volume no second replica"
	case v.Mark != nil && !ours:
		obstacle = v.Mark.Node + " has changed its replicas, and has not undone that yet"
	case v.Detached && !lh.OfflineRebuild:
		obstacle = "this version of Longhorn cannot copy a detached volume"
	case lh.NoRebuilds:
		obstacle = "rebuilding is turned off in Longhorn"
	case len(d.takers(v, missing, false)) < missing:
		obstacle = "too few other nodes can take a replica"
	case d.copyOverdue(v, ours):
		obstacle = "Longhorn has not started it within " + short(d.Config.RebuildStartTimeout)
	}
	if obstacle != "" {
		d.block(subject, ds.ReasonCopyImpossible, facts+", and no copy can be made: "+obstacle,
			fmt.Sprintf("remove the obstacle, or annotate it %s=allow", LastCopyAnnotation))
		return
	}
	// Every replica that Longhorn counts as healthy fills one of the wanted places.
	wanted := missing
	for _, r := range v.Replicas {
		if r.HoldsData() {
			wanted++
		}
	}
	j.copies = append(j.copies, extraCopy{v, max(v.NumberOfReplicas, wanted)})
	d.foresee(Copy, ds.KindVolume, v.Ref, facts)
	d.work(subject, ds.ReasonCopying, facts+", so Longhorn is to make another")
}

// copyOverdue reports whether Longhorn has failed to start our copy. It stays so
// for five times as long as that was waited for, and is then tried again.
func (d *decider) copyOverdue(v Volume, asked bool) bool {
	limit, overdue := d.Config.RebuildStartTimeout, clusterTimer+"overdue/"+v.Name
	if at, gaveUp := d.Memory.since[overdue]; gaveUp && d.passed(at.Up+5*limit) ||
		!gaveUp && (!asked || !d.lasted(clusterTimer+"copy/"+v.Name, limit)) {
		return false
	}
	d.since(overdue)
	return true
}

func (d *decider) addCopies(copies []extraCopy) {
	for _, c := range copies {
		change := SetReplicas{Ref: c.Ref, Attached: c.Attached, Mark: c.Mark}
		if c.wanted != c.NumberOfReplicas {
			change.NumberOfReplicas = c.wanted
		}
		if c.Detached && c.OfflineRebuilding != "enabled" {
			change.OfflineRebuilding = "enabled"
		}
		if c.Mark == nil {
			change.Mark = &CopyMark{Node: d.self.Name, NumberOfReplicas: c.NumberOfReplicas, OfflineRebuilding: c.OfflineRebuilding}
			for _, r := range c.Replicas {
				change.Mark.Originals = append(change.Mark.Originals, r.Name)
			}
		} else if change.NumberOfReplicas == 0 && change.OfflineRebuilding == "" {
			continue
		}
		d.do(step(change, c.String(), c.ResourceVersion))
	}
}

// removeCopies undoes addCopies: first the count, so that Longhorn builds no
// replacement, then the replica, and the mark last.
func (d *decider) removeCopies() {
	for _, v := range d.Cluster.Longhorn.Volumes {
		if !v.CopiedBy(d.self.Name) {
			continue
		}
		mark := v.Mark
		d.work(about(ds.KindVolume, v.Ref), ds.ReasonRestoring, "removing the extra copy")
		change := SetReplicas{Ref: v.Ref, Attached: v.Attached, Mark: mark}
		if v.NumberOfReplicas != mark.NumberOfReplicas {
			change.NumberOfReplicas = mark.NumberOfReplicas
		}
		if v.OfflineRebuilding == "enabled" && mark.OfflineRebuilding != "enabled" {
			change.OfflineRebuilding = cmp.Or(mark.OfflineRebuilding, "ignored")
		}
		if change.NumberOfReplicas == 0 && change.OfflineRebuilding == "" {
			if extra := d.surplus(v); extra != "" {
				// Deleting data is decided on a fresh read only, and one read serves one deletion.
				if removal := (RemoveReplica{Volume: v.Ref, Replica: extra}); !d.attempt(removal).Succeeded() && d.confirm("undo") {
					d.do(step(removal, extra, ""))
				}
				continue
			}
			change.Mark = nil
		}
		d.do(step(change, v.String(), v.ResourceVersion))
	}
}

// surplus returns a replica that we added, if the volume is whole without it.
func (d *decider) surplus(v Volume) string {
	for _, extra := range v.Replicas {
		if slices.Contains(v.Mark.Originals, extra.Name) {
			continue
		}
		others := 0
		for _, r := range v.Replicas {
			if r.Name != extra.Name && d.good(v, r) {
				others++
			}
		}
		if others >= v.Mark.NumberOfReplicas {
			return extra.Name
		}
	}
	return ""
}
