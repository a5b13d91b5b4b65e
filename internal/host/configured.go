package host

import (
	"context"
	"slices"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
)

// RunConfigured runs one of the configuration's actions or hooks for that node.
func RunConfigured(ctx context.Context, cfg config.Config, node string, run model.Run) model.Result {
	command := cfg.Commands()[run.Command]
	if len(command.Command) == 0 {
		return model.Result{Err: "actions." + string(run.Command) + " is not configured"}
	}
	call := Command{
		Args:    command.Command,
		Timeout: command.Timeout,
		Env: []string{
			"ZEDKUBE_NODE=" + node, "ZEDKUBE_OPERATION=" + string(run.Operation), "ZEDKUBE_OS_VERSION=" + run.OSVersion, "ZEDKUBE_IMAGE=" + run.ImagePath,
			// From systemd 255, systemctl reboot may restart only user space, which keeps the kernel and the boot ID.
			"SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1",
		},
	}
	out, err := Run(ctx, call)
	prefix, callsSystemd := config.SystemdPrefix(call.Args)
	target := map[model.HostCommand]string{model.RunReboot: "reboot.target", model.RunShutdown: "poweroff.target"}[run.Command]
	if err != nil && !out.Signalled && run.PassesInhibitors && target != "" && callsSystemd {
		// An inhibitor has probably refused it. This is the same orderly stop, without asking logind.
		call.Args = slices.Concat(prefix, []string{"systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", target})
		out, err = Run(ctx, call)
	}
	result := model.Result{Output: out.Stdout, Signalled: out.Signalled}
	if err != nil {
		result.Err = err.Error()
		result.LastLines = LastLines(err)
	}
	return result
}
