package doctor

import (
	"context"
	"errors"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/image"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/updater"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// checkUpdates runs the version command, without which no update starts. It has nothing to say to a node that takes none.
func checkUpdates(ctx context.Context, cfg config.Config) []Check {
	const name = "running version"
	has := cfg.Rules().Commands
	takesUpdates := has[model.RunStage] || has[model.RunActivate]
	result := cfg.Runner().Run(ctx, cfg.Node, model.Run{Command: model.RunOSVersion, Operation: ds.Update})
	version := strings.TrimSpace(result.Output)
	fix := "set actions.osVersion to a command that prints it"
	if cfg.Update.Updater != "" {
		fix = "check that update.command runs " + cfg.Update.Updater + " on the host, and that it can show its status; or " + fix
	}
	switch {
	case result.Err != "" && !takesUpdates:
		return nil
	case result.Err != "":
		return []Check{fail(name, "it cannot be read, so no update would start: "+phrase.Line(result.ErrWithOutput()), fix)}
	case model.CheckVersion(version) != nil:
		return []Check{warn(name, "no update could name it: "+model.CheckVersion(version).Error(), "make actions.osVersion print only the version")}
	case result.Slot != "":
		return []Check{pass(name, "this node has booted the slot "+phrase.Line(result.Slot)+", whose version reads "+version)}
	}
	return []Check{pass(name, "this node runs "+version)}
}

// checkSlots leaves an updater that does not answer to checkUpdates.
func checkSlots(ctx context.Context, cfg config.Config) []Check {
	if !errors.Is(cfg.Runner().CheckStateDir(ctx, ""), updater.ErrStateDirInSlot) {
		return nil
	}
	return []Check{fail("slots", updater.ErrStateDirInSlot.Error()+", and no update is staged", updater.StateDirCure)}
}

// checkRollback knows a pod by its reboot action, which goes through on-host.
func checkRollback(_ context.Context, cfg config.Config) []Check {
	onHost, _ := host.SystemdPrefix(cfg.Actions.Reboot)
	if len(onHost) == 0 || !cfg.Rules().Commands[model.RunRollback] {
		return nil
	}
	return []Check{warn("rollback", "as a pod, the agent cannot roll back an image that breaks the kubelet, since it would not start",
		"run the agent as a service, or have the image reboot by itself while it is unconfirmed, so that the bootloader goes back")}
}

func checkImages(cfg config.Config) []Check {
	const name = "images"
	if cfg.Images.CAFile != "" {
		if _, err := textfile.Roots(cfg.Images.CAFile); err != nil {
			return []Check{fail(name, "images.caFile: "+err.Error(), "correct it; until then every download fails")}
		}
	}
	for _, source := range cfg.Images.Sources {
		if source.CredentialsFile == "" {
			continue
		}
		if _, err := image.Authorization(source.CredentialsFile); err != nil {
			return []Check{fail(name, err.Error(), "correct it; until then nothing is downloaded from "+source.URL)}
		}
	}
	switch {
	case len(cfg.Images.Sources) > 0:
		return []Check{pass(name, "they may come from images.sources")}
	case cfg.Runner().NeedsImage() && len(cfg.Actions.StageUpdate) == 0:
		return []Check{warn(name, cfg.Update.Updater+" needs an image, but images.sources allows none, so every update would fail", "list the images' server there")}
	}
	return nil
}
