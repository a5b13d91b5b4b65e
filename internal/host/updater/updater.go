// Package updater runs an update's commands on the host. It adds what no configured
// command does: the default way to read the version, and the parts of RAUC that need its status.
package updater

import (
	"context"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// Run runs any action or hook for that node.
func Run(ctx context.Context, cfg config.Config, node string, run model.Run) model.Result {
	result := dispatch(ctx, cfg, node, run)
	if run.Command == model.RunOSVersion && result.Err == "" && strings.TrimSpace(result.Output) == "" {
		result.Err = "actions.osVersion prints nothing"
	}
	return result
}

func dispatch(ctx context.Context, cfg config.Config, node string, run model.Run) model.Result {
	command := cfg.Commands()[run.Command]
	switch command.BuiltIn {
	case config.ByRAUC:
		return rauc{program: cfg.Update.RAUCCommand, timeout: command.Timeout, root: "/"}.run(ctx, run)
	case config.ByFiles:
		return resultOf(versionInFiles("/"))
	}
	return host.RunConfigured(ctx, cfg, node, run)
}

func resultOf(output string, err error) model.Result {
	if err != nil {
		return model.Result{Err: err.Error(), LastLines: host.LastLines(err)}
	}
	return model.Result{Output: output}
}
