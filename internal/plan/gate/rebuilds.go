package gate

import (
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// rebuildWaits words the waits for Longhorn's rebuilds, and times them.
type rebuildWaits struct {
	facts *Facts
	// running has, by node, the progress of the rebuilds that run there.
	running map[string]rule.Verdict
	samples map[string]rebuildSample // by replica, for the next decision
}

// rebuildSample is what has been seen of one rebuild.
type rebuildSample struct {
	firstPercent, lastPercent int
	firstSeen                 time.Duration // uptime
	left                      time.Duration
}

func newRebuildWaits(f *Facts) rebuildWaits {
	w := rebuildWaits{facts: f, running: map[string]rule.Verdict{}, samples: map[string]rebuildSample{}}
	for _, volume := range f.Cluster.Longhorn.Volumes {
		for _, r := range volume.Replicas {
			if f.isRebuilding(r) && !volume.Detached {
				progress, found := w.running[r.Node]
				if !found {
					progress = rule.Open()
				}
				progress.Add(rebuildProgress(volume, r))
				w.running[r.Node] = progress
			}
		}
	}
	return w
}

// slowestRebuild is the rate, in bytes a second, below which a rebuild may be taken for stuck.
const slowestRebuild = 5 << 20

// rebuildProgress allows for a large volume, of which one percent takes long.
func rebuildProgress(volume model.Volume, r model.Replica) rule.Verdict {
	v := rule.Open()
	v.Reached(rule.About(ds.KindVolume, volume.Ref), r.Node, r.Progress)
	v.Allow(timeForOnePercent(volume.Size))
	return v
}

func timeForOnePercent(bytes int64) time.Duration {
	return time.Duration(bytes/100/slowestRebuild) * time.Second
}

// inProgress waits for a rebuild that runs.
func (w rebuildWaits) inProgress(volume model.Volume, r model.Replica) rule.Verdict {
	subject := rule.About(ds.KindVolume, volume.Ref)
	subject.Percent = &r.Progress
	message := fmt.Sprintf("the copy on %s is %d%% rebuilt", w.facts.NodeNames(r.Node), r.Progress)
	if len(r.RebuildFrom) > 0 {
		message += " from " + w.facts.NodeNames(r.RebuildFrom...)
	}
	sample := w.facts.Memory.rebuilds[r.Name].updated(r.Progress, w.facts.Clock.Now().Up)
	w.samples[r.Name] = sample
	if sample.left > 0 {
		subject.SecondsLeft = int(sample.left.Seconds())
		message += ", about " + phrase.Duration(sample.left) + " left"
	}
	v := rebuildProgress(volume, r)
	v.Wait(subject, ds.ReasonRebuildInProgress, message, "wait for the rebuild")
	return v
}

// updated extends the rate since the rebuild was first seen. The estimate changes
// only with the progress, so that the status is not written again for nothing.
func (s rebuildSample) updated(percent int, now time.Duration) rebuildSample {
	if s.firstSeen == 0 || percent < s.lastPercent {
		return rebuildSample{firstPercent: percent, lastPercent: percent, firstSeen: now}
	}
	if percent > s.lastPercent {
		perPercent := (now - s.firstSeen) / time.Duration(percent-s.firstPercent)
		s.left = max(time.Second, perPercent*time.Duration(100-percent)).Round(time.Second)
		s.lastPercent = percent
	}
	return s
}

type rebuildDue struct {
	rule.Condition
	volume, node string
}

// due waits for a rebuild that Longhorn should start on one of the targets. The
// wait lapses after storage.rebuildStartTimeout, but that time counts only while
// the targets are idle: Longhorn queues a rebuild behind the others on its node.
func (w rebuildWaits) due(volume model.Volume, targets []string) rule.Verdict {
	f := w.facts
	subject := rule.About(ds.KindVolume, volume.Ref)
	limit := f.Config.RebuildStartTimeout
	where := f.NodeNames(targets[0])
	v := rule.Open()
	switch busy := w.firstBusy(targets); {
	case busy != "":
		v.Wait(subject, ds.ReasonRebuildDue, "it is degraded, and its rebuild is queued behind others on "+f.NodeNames(busy), "wait for those rebuilds")
		v.Add(w.running[busy])
	case f.Clock.Lasted(rebuildDue{volume: volume.Name, node: targets[0]}, limit):
		v.Warn(subject, ds.ReasonRebuildOverdue, fmt.Sprintf("no rebuild on %s has started within %s, so it is not waited for", where, phrase.Duration(limit)),
			"see the volume's conditions and events in Longhorn")
	default:
		message := "it is degraded, and a rebuild on " + where + " is due"
		if f.StorageIsStarting(targets[0]) {
			message += " once Longhorn has started there and looked at the disks"
		}
		v.Wait(subject, ds.ReasonRebuildDue, message, "wait; the rule lapses if none starts within "+phrase.Duration(limit))
		v.Allow(limit)
	}
	return v
}

// firstBusy returns one of the nodes on which a rebuild runs, or "".
func (w rebuildWaits) firstBusy(nodes []string) string {
	for _, node := range nodes {
		if _, busy := w.running[node]; busy {
			return node
		}
	}
	return ""
}
