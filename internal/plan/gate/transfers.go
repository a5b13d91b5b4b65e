package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/phrase"
	"github.com/zedkube/zedkube/internal/plan/timer"
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type transferRunning struct {
	timer.Key
	uid string
}

// awaitTransfer gives a pod that copies an image or a disk time to finish. It
// shows no progress and may wait for a client for ever, so the wait lapses.
func awaitTransfer(f *Facts, pod model.Pod) verdict.Verdict {
	v := verdict.Open()
	if pod.Transfer == "" || pod.Terminating || f.hurries() || f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod) {
		return v
	}
	subject := verdict.About(ds.KindPod, pod.Ref)
	limit := f.Config.StallTimeout
	if f.Lapsed(transferRunning{uid: pod.UID}, limit) {
		v.Warn(subject, ds.ReasonTransferRunning, pod.Transfer+" has not ended within "+phrase.Duration(limit)+", so it is cut short",
			"start it again if it does not do so by itself; holds.podSelectors would wait for it to the end")
		return v
	}
	v.Wait(subject, ds.ReasonTransferRunning, pod.Transfer+" runs in it", "wait; the rule lapses after "+phrase.Duration(limit))
	v.Allow(limit)
	return v
}

type backupAt struct {
	timer.Key
	name    string
	percent int
}

// awaitBackups waits for each backup of the volume for as long as it advances.
// A backup fails when its engine, or the replica that it reads, stops.
func awaitBackups(f *Facts, volume model.Volume) verdict.Verdict {
	v := verdict.Open()
	hasReplicaHere := slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return r.Node == f.Self() && r.HoldsData() })
	if f.hurries() || !hasReplicaHere && !slices.Contains(volume.AttachedTo, f.Self()) {
		return v
	}
	limit := f.Config.StallTimeout + timeForOnePercent(volume)
	for _, backup := range volume.Backups {
		subject := verdict.About(ds.KindVolume, volume.Ref)
		if f.Lapsed(backupAt{name: backup.Name, percent: backup.Progress}, limit) {
			v.Warn(subject, ds.ReasonBackupRunning, fmt.Sprintf("its backup %s stands at %d%%, and is not waited for", backup.Name, backup.Progress),
				"check the backup target, and back it up again afterwards")
			continue
		}
		subject.Percent = new(backup.Progress)
		v.Wait(subject, ds.ReasonBackupRunning, fmt.Sprintf("its backup %s is %d%% done", backup.Name, backup.Progress),
			"wait; the rule lapses if it stands still for "+phrase.Duration(limit))
		v.Reached(subject, "backup", backup.Progress)
		v.Allow(limit)
	}
	return v
}
