package host

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
)

// RunConfigured runs one of the configuration's actions or hooks for that node.
func RunConfigured(ctx context.Context, call Command, node string, run model.Run) model.Result {
	call.Env = []string{
		"ZEDKUBE_NODE=" + node, "ZEDKUBE_OPERATION=" + string(run.Operation), "ZEDKUBE_OS_VERSION=" + run.OSVersion, "ZEDKUBE_IMAGE=" + run.ImagePath,
		// From systemd 255, systemctl reboot may restart only user space, which keeps the kernel and the boot ID.
		"SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1",
	}
	out, err := Run(ctx, call)
	prefix, callsSystemd := SystemdPrefix(call.Args)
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

// SystemdPrefix reports whether an action calls systemd, itself or through on-host.
// The prefix is what stands before that call.
func SystemdPrefix(action []string) (prefix []string, callsSystemd bool) {
	if len(action) > 0 && filepath.Base(action[0]) == "on-host" {
		prefix = action[:1]
	}
	call := action[len(prefix):]
	programs := []string{"systemctl", "reboot", "poweroff", "halt", "shutdown"}
	return prefix, len(call) > 0 && slices.Contains(programs, filepath.Base(call[0]))
}
