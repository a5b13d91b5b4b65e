package guard

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

// keeperUnit has a fixed name, so that no keeper starts, and no mask is written,
// while an earlier keeper is still removing masks.
const keeperUnit = "zedkube-guard.service"

// reloadScript is reloadIfStale for the keeper. Its arguments are the targets.
const reloadScript = `stale=$(systemctl show --property=NeedDaemonReload "$@") || stale=yes
case $stale in *yes*) systemctl daemon-reload ;; esac`

// keeper is a transient unit that removes the masks when the agent is gone.
// It runs cat on a pipe of which only the agent has the other end, and cleans up
// in ExecStopPost, however cat ends. A child process would not do: it is killed
// along with the agent's unit or pod.
type keeper struct {
	input, output *os.File // our ends of its standard streams
}

// property and command have the shapes that StartTransientUnit takes.
type property struct {
	Name  string
	Value dbus.Variant
}

type command struct {
	Path          string
	Args          []string
	IgnoreFailure bool
}

type auxiliaryUnit struct {
	Name       string
	Properties []property
}

// onPath runs a program from the host's PATH, which older systemd will not search itself.
func onPath(args ...string) command {
	c := command{Path: "/usr/bin/env", Args: []string{"env"}, IgnoreFailure: true}
	for _, arg := range args {
		c.Args = append(c.Args, strings.ReplaceAll(arg, "$", "$$")) // systemd expands variables
	}
	return c
}

func startKeeper(ctx context.Context, bus *dbus.Conn, unitDir string) (*keeper, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		closeAll(stdin, input)
		return nil, err
	}
	k := &keeper{input: input, output: output}

	// As removeMasks does, it deletes only empty files.
	unmask := slices.Concat([]string{"find"}, maskPaths(unitDir), []string{"-maxdepth", "0", "-type", "f", "-empty", "-delete"})
	reloadUnits := append([]string{"sh", "-c", reloadScript, "sh"}, shutdownTargets()...)
	err = startWhenGone(ctx, bus, []property{
		{"Description", dbus.MakeVariant("Lift zedkube's reboot guard when the agent ends")},
		{"DefaultDependencies", dbus.MakeVariant(false)}, // start at once, also early in the boot
		{"StandardInputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(stdin.Fd()))},
		{"StandardOutputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(stdout.Fd()))},
		// By default errors follow the output, whose reader may be dead by then.
		{"StandardError", dbus.MakeVariant("journal")},
		{"ExecStart", dbus.MakeVariant([]command{onPath("cat")})},
		{"ExecStopPost", dbus.MakeVariant([]command{onPath(unmask...), onPath(reloadUnits...)})},
		{"CollectMode", dbus.MakeVariant("inactive-or-failed")}, // one that was killed frees its name too
	})
	closeAll(stdin, stdout) // the unit has its own copies
	if err != nil {
		k.dismiss()
		return nil, fmt.Errorf("start the keeper %s: %w", keeperUnit, err)
	}
	if err := k.ping(ctx); err != nil {
		k.dismiss()
		return nil, err
	}
	return k, nil
}

// startWhenGone starts the keeper's unit once its predecessor has ended.
func startWhenGone(ctx context.Context, bus *dbus.Conn, properties []property) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := manager(bus).CallWithContext(ctx, systemdManager+".StartTransientUnit", 0, keeperUnit, "fail", properties, []auxiliaryUnit{}).Err
		if isRefusal(err, systemdName+".UnitExists") {
			return false, nil
		}
		return true, err
	})
}

// ping proves that the keeper runs and reads our pipe.
func (k *keeper) ping(ctx context.Context) error {
	defer context.AfterFunc(ctx, k.dismiss)()
	echo := []byte{'\n'}
	_, err := k.input.Write(echo)
	if err == nil {
		_, err = k.output.Read(echo)
	}
	if err != nil {
		return fmt.Errorf("the keeper unit does not answer: %w", err)
	}
	return nil
}

// dismiss does what the agent's death would do.
func (k *keeper) dismiss() {
	closeAll(k.input, k.output)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}
