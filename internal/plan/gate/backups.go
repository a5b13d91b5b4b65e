package gate

import (
	"fmt"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

type backupAt struct {
	rule.Condition
	name    string
	percent int
}

// awaitBackups waits for each backup of the volume for as long as it advances.
// A backup fails when its engine, or the replica that it reads, stops.
func awaitBackups(f *Facts, volume model.Volume) rule.Verdict {
	v := rule.Open()
	hasReplicaHere := slices.ContainsFunc(volume.Replicas, func(r model.Replica) bool { return r.Node == f.Self() && r.HoldsData() })
	if f.hurries() || !hasReplicaHere && !slices.Contains(volume.AttachedTo, f.Self()) {
		return v
	}
	limit := f.Config.StallTimeout + timeForOnePercent(volume.Size)
	for _, backup := range volume.Backups {
		subject := rule.About(ds.KindVolume, volume.Ref)
		if f.LapsedOrComplete(backupAt{name: backup.Name, percent: backup.Progress}, limit) {
			v.Warn(subject, ds.ReasonBackupRunning, fmt.Sprintf("its backup %s is at %d%%, and is no longer waited for", backup.Name, backup.Progress),
				"check the backup target, and back it up again afterwards")
			continue
		}
		subject.Percent = new(backup.Progress)
		v.Wait(subject, ds.ReasonBackupRunning, fmt.Sprintf("its backup %s is %d%% done", backup.Name, backup.Progress),
			"wait; the rule lapses if it stands still for "+phrase.Duration(limit))
		// One gauge for the volume, so that one backup after another cannot keep the turn.
		v.Reached(subject, "backup", backup.Progress)
		v.Allow(limit)
	}
	return v
}
