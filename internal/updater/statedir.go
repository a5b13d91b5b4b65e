package updater

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"github.com/zedkube/zedkube/internal/model"
)

// ErrStateDirInSlot is an update that would leave the record behind, so that the new version would get no trial.
var ErrStateDirInSlot = errors.New("stateDir is in the slot that an update replaces, so the new version would lose the record")

// StateDirCure mends ErrStateDirInSlot.
const StateDirCure = "move stateDir to a partition that both slots mount, such as /data"

// CheckStateDir returns ErrStateDirInSlot if the update to that image, which may be "", would lose the record.
//
// It compares file systems and not paths, since a pod has other paths than its host. The
// pod shares the host's processes, so the host's mounts are those of process 1 either way.
func (r Runner) CheckStateDir(ctx context.Context, imagePath string) error {
	replaced, err := r.updater(model.RunOSVersion).Replaces(ctx, imagePath)
	if len(replaced) == 0 {
		return err
	}
	own, ownErr := r.mounts("self")
	hosts, hostErr := r.mounts("1")
	dir, dirErr := realPath(r.StateDir)
	if err := errors.Join(ownErr, hostErr, dirErr); err != nil {
		return fmt.Errorf("cannot tell whether stateDir is in a slot: %w", err)
	}
	for dir != "/" && own[dir] == nil {
		dir = filepath.Dir(dir)
	}
	state := own[dir]
	if state == nil || state.FSType == "overlay" { // what is written to an overlay is kept elsewhere
		return nil
	}
	for _, mountPoint := range replaced {
		if slot := hosts[mountPoint]; slot != nil && slot.Major == state.Major && slot.Minor == state.Minor {
			return fmt.Errorf("%w: %s", ErrStateDirInSlot, StateDirCure)
		}
	}
	return nil
}

// mounts returns the topmost mount at each of a process's mount points.
func (r Runner) mounts(process string) (map[string]*mountinfo.Info, error) {
	table, err := os.ReadFile(filepath.Join(r.Root, "proc", process, "mountinfo"))
	if err != nil {
		return nil, err
	}
	all, err := mountinfo.GetMountsFromReader(bytes.NewReader(table), nil)
	topmost := map[string]*mountinfo.Info{}
	for _, mount := range all {
		topmost[mount.Mountpoint] = mount
	}
	return topmost, err
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return realPath(filepath.Dir(path))
	}
	return resolved, err
}
