package updater

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
)

// Mender's exit codes. Mender 3 also exits with 0 on SIGTERM, so no step takes a 0 for proof.
const (
	menderNoUpdate     = 2 // there is nothing to commit or roll back
	menderRebootNeeded = 4
)

// menderBroken follows the name of an Artifact that has failed and could not be rolled back.
const menderBroken = "_INCONSISTENT"

// mender drives a standalone Mender client. It activates as it installs, and cannot
// activate again what it has taken back. So staging only checks, and activation installs.
type mender struct{ program }

func (m mender) Steps() map[model.HostCommand]Step {
	return map[model.HostCommand]Step{
		model.RunStage:      stepOf(m.check),
		model.RunActivate:   stepOf(m.install),
		model.RunDeactivate: stepOf(m.dropPending),
		model.RunConfirm:    stepOf(m.commit),
		model.RunRollback:   stepOf(m.rollBack),
	}
}

func (mender) NeedsImage() bool { return true }

// Booted leaves the version to the files: until the commit, Mender gives the old Artifact's name.
func (mender) Booted(context.Context) (Slot, error) { return Slot{}, nil }

// Replaces cannot tell what another update module replaces.
func (mender) Replaces(_ context.Context, imagePath string) ([]string, error) {
	if imagePath != "" {
		if header, err := readArtifact(imagePath); err != nil || !slices.Contains(header.Payloads, artifactPayload{Type: "rootfs-image"}) {
			return nil, err
		}
	}
	return []string{"/"}, nil
}

// check makes sure that the name which Mender has committed will tell how the update has ended.
func (m mender) check(ctx context.Context, run model.Run) error {
	if run.ImagePath == "" {
		return errors.New("order the update with an image: Mender needs an Artifact")
	}
	header, err := readArtifact(run.ImagePath)
	if err != nil {
		return err
	}
	if name := header.Provides.Name; name != run.OSVersion {
		return fmt.Errorf("the Artifact is named %q, and not %q", name, run.OSVersion)
	}
	committed, err := m.committed(ctx)
	if err == nil && committed == run.OSVersion {
		return fmt.Errorf("an Artifact named %q is committed already, but the node runs another version: check actions.osVersion, or give the Artifact a new version", committed)
	}
	return err
}

func (m mender) install(ctx context.Context, run model.Run) error {
	if err := m.dropPending(ctx, run); err != nil {
		return err
	}
	result, err := m.run(ctx, "install", "--reboot-exit-code", run.ImagePath)
	if result.ExitCode == menderRebootNeeded {
		return nil
	}
	if err != nil {
		return err
	}
	// It was killed, unless it has left an update that is pending or committed.
	wasPending, err := m.tryRollback(ctx)
	if err != nil {
		return err
	}
	committed, err := m.committed(ctx)
	if err != nil {
		return err
	}
	if wasPending || committed == run.OSVersion {
		return errors.New("mender install has ended without asking for a reboot, which an Artifact of the operating system does")
	}
	return killedError{errors.New("mender install was stopped before its end")}
}

// dropPending rolls back an update that is not committed, and succeeds once Mender says that there is none.
func (m mender) dropPending(ctx context.Context, _ model.Run) error {
	const tries = 3 // one that is killed, one that works, and one that finds nothing left
	for range tries {
		if wasPending, err := m.tryRollback(ctx); !wasPending {
			return err
		}
	}
	return killedError{errors.New("mender rollback was stopped before its end")}
}

func (m mender) tryRollback(ctx context.Context) (wasPending bool, err error) {
	result, err := m.run(ctx, "rollback")
	if result.ExitCode == menderNoUpdate {
		return false, nil
	}
	return err == nil, err
}

// commit goes by the committed name. A commit that fails rolls back and forgets
// the update, so the next one answers just as it would after a success.
func (m mender) commit(ctx context.Context, run model.Run) error {
	result, commitErr := m.run(ctx, "commit")
	committed, err := m.committed(ctx)
	switch {
	case err != nil || committed == run.OSVersion:
		return err
	case result.ExitCode > 0:
		return finalError{fmt.Errorf("the commit has failed, and Mender's Artifact is %q: %w", committed, commitErr)}
	case commitErr != nil:
		return commitErr
	}
	return killedError{errors.New("mender commit has ended without committing " + run.OSVersion)}
}

// rollBack has nothing to do after a commit that has failed, and is too late after one that has not.
func (m mender) rollBack(ctx context.Context, run model.Run) error {
	if err := m.dropPending(ctx, run); err != nil {
		return err
	}
	committed, err := m.committed(ctx)
	if err == nil && (committed == run.OSVersion || committed == run.OSVersion+menderBroken) {
		return fmt.Errorf("it is too late for Mender to go back: its Artifact is %q", committed)
	}
	return err
}

// committed returns the name of the Artifact that was committed last.
func (m mender) committed(ctx context.Context) (string, error) {
	result, err := m.run(ctx, "show-artifact")
	name := strings.TrimSpace(result.Stdout)
	if err == nil && name == "" {
		err = killedError{errors.New("mender show-artifact has printed nothing")}
	}
	return name, err
}
