package doctor

import (
	"context"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host/image"
	"github.com/zedkube/zedkube/internal/host/textfile"
	"github.com/zedkube/zedkube/internal/host/updater"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/plain"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// checkUpdates runs the version command, without which no update starts. It has nothing to say to a node that takes none.
func checkUpdates(ctx context.Context, cfg config.Config) []Check {
	const name = "running version"
	has := cfg.Rules().Commands
	takesUpdates := has[model.RunStage] || has[model.RunActivate]
	result := updater.Run(ctx, cfg, cfg.Node, model.Run{Command: model.RunOSVersion, Operation: ds.Update})
	version := strings.TrimSpace(result.Output)
	fix := "set actions.osVersion to a command that prints it"
	if cfg.Commands()[model.RunOSVersion].BuiltIn == config.ByRAUC {
		fix = "check update.raucCommand, and that rauc status names the booted slot; or " + fix
	}
	switch {
	case result.Err != "" && !takesUpdates:
		return nil
	case result.Err != "":
		return []Check{fail(name, "it cannot be read, so no update would start: "+plain.Line(result.ErrWithOutput()), fix)}
	case model.CheckVersion(version) != nil:
		return []Check{warn(name, "no update could name it: "+model.CheckVersion(version).Error(), "make actions.osVersion print only the version")}
	}
	return []Check{pass(name, "this node runs "+version)}
}

// checkRollback knows a pod by its reboot action, which goes through on-host.
func checkRollback(_ context.Context, cfg config.Config) []Check {
	onHost, _ := config.SystemdPrefix(cfg.Actions.Reboot)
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
	case cfg.Commands()[model.RunStage].BuiltIn == config.ByRAUC:
		return []Check{warn(name, "RAUC needs a bundle, but images.sources allows none, so every update would fail", "list the bundles' server there")}
	}
	return nil
}
