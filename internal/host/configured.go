package host

import (
	"context"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// RunConfigured runs one of the configuration's actions or hooks for that node.
func RunConfigured(ctx context.Context, cfg config.Config, node string, run model.Run) model.Result {
	command := cfg.Commands()[run.Command]
	if len(command.Command) == 0 {
		return model.Result{Err: "actions." + string(run.Command) + " is not configured"}
	}
	out, err := Run(ctx, Command{
		Args:    command.Command,
		Timeout: command.Timeout,
		Env:     []string{"ZEDKUBE_NODE=" + node, "ZEDKUBE_OPERATION=" + string(run.Operation), "ZEDKUBE_OS_VERSION=" + run.OSVersion, "ZEDKUBE_IMAGE=" + run.ImagePath},
	})
	result := model.Result{Output: out.Stdout, Signalled: out.Signalled}
	if err != nil {
		result.Err = err.Error()
	}
	return result
}
