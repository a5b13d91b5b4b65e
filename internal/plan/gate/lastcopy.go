package gate

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// ExtraCopy is a volume that gets more replicas for the time of the operation.
type ExtraCopy struct {
	Volume           model.Volume
	NumberOfReplicas int
}

func (f *Facts) lastCopyPolicy(volume model.Volume) model.LastCopy {
	annotated := model.LastCopy(strings.ToLower(strings.TrimSpace(volume.Policy)))
	return cmp.Or(annotated, f.Config.LastCopy)
}

// applyLastCopyPolicy decides about a volume that has too few copies on peers,
// and no rebuild that would change that.
func (g *storageGate) applyLastCopyPolicy(volume model.Volume, c copies, needed int) rule.Verdict {
	subject := rule.About(ds.KindVolume, volume.Ref)
	soleCopy := c.local && len(c.good) == 0 && len(c.cordoned) == 0
	shortage := fmt.Sprintf("it has %s on other nodes, and needs %d", phrase.Count(len(c.good), "good copy", "good copies"), needed)
	if soleCopy {
		shortage = "its only good copy is on this node"
	}
	remedy := fmt.Sprintf("give it a replica on another node, or annotate it %s=copy or allow", model.LastCopyAnnotation)
	if len(c.cordoned) > 0 {
		shortage += "; a copy on a cordoned node does not count"
		remedy = "uncordon " + g.NodeNames(c.cordoned...) + ", " + remedy
	}
	policy := g.lastCopyPolicy(volume)
	if g.Demand.Overrides.AcceptLoss {
		policy = model.LastCopyAllow
	}
	v := rule.Open()
	switch policy {
	case model.LastCopyAllow:
		if soleCopy { // otherwise it stays up, or this node is not what keeps it up
			g.work.Offline = append(g.work.Offline, volume)
			g.work.forecast.add(model.TakeOffline, ds.KindVolume, volume.Ref, shortage)
			v.Warn(subject, ds.ReasonVolumeGoesOffline, shortage+", so its users stop until the node is back", "give it more replicas")
		}
	case model.LastCopyCopy:
		return g.planCopy(volume, needed-len(c.good), shortage)
	case model.LastCopyWait:
		v.Block(subject, ds.ReasonLastCopy, shortage, remedy)
	default:
		v.Block(subject, ds.ReasonLastCopy, fmt.Sprintf("%s, and %s is %q", shortage, model.LastCopyAnnotation, volume.Policy), "set it to wait, copy or allow")
	}
	return v
}

func (g *storageGate) planCopy(volume model.Volume, missing int, shortage string) rule.Verdict {
	subject := rule.About(ds.KindVolume, volume.Ref)
	v := rule.Open()
	if obstacle := g.obstacleToCopy(volume, missing); obstacle != "" {
		v.Block(subject, ds.ReasonCopyImpossible, shortage+", and no copy can be made: "+obstacle,
			fmt.Sprintf("remove the obstacle, or annotate it %s=allow", model.LastCopyAnnotation))
		return v
	}
	// Every replica that Longhorn counts as healthy fills one of the volume's places.
	places := missing
	for _, r := range volume.Replicas {
		if r.HoldsData() {
			places++
		}
	}
	g.work.Copies = append(g.work.Copies, ExtraCopy{Volume: volume, NumberOfReplicas: max(volume.NumberOfReplicas, places)})
	g.work.forecast.add(model.Copy, ds.KindVolume, volume.Ref, shortage)
	v.InProgress(subject, ds.ReasonCopying, shortage+", so Longhorn is to make another")
	v.Add(g.copyProgress(volume))
	return v
}

type detachAwaited struct {
	rule.Condition
	volume string
}

// endOfflineRebuilding keeps the original of a copied volume intact. Longhorn would fail it if the node went while the volume
// is still attached for the copy, or while offline rebuilding is on and the node turns NotReady.
func (g *storageGate) endOfflineRebuilding(volume model.Volume) rule.Verdict {
	if !volume.CopiedBy(g.Self()) || len(volume.Workloads) > 0 || !g.Cluster.Longhorn.RebuildsDetached(volume) {
		return rule.Open()
	}
	subject := rule.About(ds.KindVolume, volume.Ref)
	v := rule.Open()
	if !volume.Detached {
		v = g.waitAtMost(detachAwaited{volume: volume.Name}, unconfirmedFor, subject, ds.ReasonCopying,
			"it has been copied, and Longhorn has not detached it again", "see its attachment tickets in Longhorn")
	}
	if v.IsOpen() {
		g.work.FinishedCopies = append(g.work.FinishedCopies, volume)
		v.InProgress(subject, ds.ReasonCopying, "it has been copied, and its offline rebuilding is being turned off")
	}
	return v
}

type evictionAwaited struct {
	rule.Condition
	volume string
}

// longhornMovesIt reports whether the cordon will have Longhorn replace this node's
// replica with one on a peer. A volume that may go offline does so if that does not start in time.
func (g *storageGate) longhornMovesIt(volume model.Volume, c copies) bool {
	unprotected := c.local && len(c.good) == 0
	if !g.Cluster.Longhorn.EvictsLast || !unprotected || volume.CopiedBy(g.Self()) || g.Demand.Overrides.AcceptLoss {
		return false
	}
	if len(g.rebuildTargets(ignoringScheduler(volume))) == 0 {
		return false
	}
	mayGiveUp := g.lastCopyPolicy(volume) == model.LastCopyAllow && g.Cluster.Self.Unschedulable
	return !mayGiveUp || !g.LapsedOrComplete(evictionAwaited{volume: volume.Name}, g.Config.RebuildStartTimeout)
}

// copyProgress is an open verdict that gives Longhorn time to start a copy, also behind other rebuilds.
func (g *storageGate) copyProgress(volume model.Volume) rule.Verdict {
	v := rule.Open()
	v.Allow(g.Config.RebuildStartTimeout)
	if busy := g.waits.firstBusy(g.rebuildTargets(ignoringScheduler(volume))); busy != "" {
		v.Add(g.waits.running[busy])
	}
	return v
}

// obstacleToCopy says why Longhorn will not make so many more copies, or "".
func (g *storageGate) obstacleToCopy(volume model.Volume, missing int) string {
	targets := g.rebuildTargets(ignoringScheduler(volume))
	switch {
	case volume.StrictLocal:
		return "Longhorn gives a strict-local volume no second replica"
	case volume.Mark != nil && !volume.CopiedBy(g.Self()):
		return volume.Mark.Node + " has changed its replicas, and has not undone that yet"
	case volume.Detached && !g.Cluster.Longhorn.OfflineRebuild:
		return "this version of Longhorn cannot copy a detached volume"
	case g.Cluster.Longhorn.NoRebuilds:
		return "rebuilding is turned off in Longhorn"
	case len(targets) < missing:
		return "too few other nodes can take a replica"
	case g.copyOverdue(volume, targets):
		return "Longhorn has not started it within " + phrase.Duration(g.Config.RebuildStartTimeout)
	}
	return ""
}

type copyAwaited struct {
	rule.Condition
	volume string
}

type copyGivenUp struct {
	rule.Condition
	volume string
}

// copyOverdue reports whether Longhorn has failed to start the extra copy. That
// stays true for five times as long as was waited, and the copy is then tried again.
func (g *storageGate) copyOverdue(volume model.Volume, targets []string) bool {
	limit := g.Config.RebuildStartTimeout
	givenUp := copyGivenUp{volume: volume.Name}
	if !g.Clock.Running(givenUp) {
		queued := g.waits.firstBusy(targets) != ""
		if !volume.CopiedBy(g.Self()) || queued || !g.Clock.Lasted(copyAwaited{volume: volume.Name}, limit) {
			return false
		}
	}
	if g.Clock.Lasted(givenUp, 5*limit) {
		g.Clock.Stop(givenUp)
		return false
	}
	return true
}
