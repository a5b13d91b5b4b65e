package guard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A masked target makes logind refuse before it announces the shutdown. Any later
// refusal comes after a kubelet with a delay lock has stopped its pods.
//
// Our masks are empty files. That tells them from those of systemctl mask, which
// are links to /dev/null, and which we leave alone.

var errUnmaskable = errors.New("cannot be masked in guard.unitDir")

func shutdownTargets() []string {
	return []string{"reboot.target", "poweroff.target", "halt.target", "kexec.target", "soft-reboot.target"}
}

func maskPaths(unitDir string) (paths []string) {
	for _, target := range shutdownTargets() {
		paths = append(paths, filepath.Join(unitDir, target))
	}
	return paths
}

// addMasks returns nil once systemd shows every target as masked.
func addMasks(ctx context.Context, bus *dbus.Conn, unitDir string) error {
	if err := os.MkdirAll(unitDir, 0o755); err != nil {
		return err
	}
	for _, path := range maskPaths(unitDir) {
		mask, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_ = mask.Close()
	}
	// systemd needs a reload only for a target that it has in memory.
	if checkMasked(ctx, bus) == nil {
		return nil
	}
	if err := reload(ctx, bus); err != nil {
		return err
	}
	return checkMasked(ctx, bus)
}

func checkMasked(ctx context.Context, bus *dbus.Conn) error {
	for _, target := range shutdownTargets() {
		state, err := readProperty[string](ctx, bus.Object(systemdName, unitPath(target)), systemdUnit, "LoadState")
		if err != nil {
			return fmt.Errorf("ask systemd about %s: %w", target, err)
		}
		if state != "masked" {
			return fmt.Errorf("%[1]s %[2]w: move the file that systemctl cat %[1]s shows, and restart the agent", target, errUnmaskable)
		}
	}
	return nil
}

// masksExist is false once the keeper, or anyone else, has removed one.
func masksExist(unitDir string) bool {
	for _, path := range maskPaths(unitDir) {
		if _, err := os.Lstat(path); err != nil {
			return false
		}
	}
	return true
}

// removeMasks says whether there were any of ours.
func removeMasks(unitDir string) (found bool, err error) {
	for _, path := range maskPaths(unitDir) {
		info, statErr := os.Lstat(path)
		if statErr == nil && info.Mode().IsRegular() && info.Size() == 0 {
			found = true
			err = errors.Join(err, removeIfThere(path))
		}
	}
	return found, err
}

// removeIfThere does not mind that a keeper has been quicker.
func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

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

// command and auxiliaryUnit have the shapes that StartTransientUnit takes.
type command struct {
	Path          string
	Args          []string
	IgnoreFailure bool
}

type auxiliaryUnit struct {
	Name       string
	Properties []sdbus.Property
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
	err = startWhenGone(ctx, bus, []sdbus.Property{
		{Name: "Description", Value: dbus.MakeVariant("Lift zedkube's reboot guard when the agent ends")},
		{Name: "DefaultDependencies", Value: dbus.MakeVariant(false)}, // start at once, also early in the boot
		{Name: "StandardInputFileDescriptor", Value: dbus.MakeVariant(dbus.UnixFD(stdin.Fd()))},
		{Name: "StandardOutputFileDescriptor", Value: dbus.MakeVariant(dbus.UnixFD(stdout.Fd()))},
		// By default errors follow the output, whose reader may be dead by then.
		{Name: "StandardError", Value: dbus.MakeVariant("journal")},
		{Name: "ExecStart", Value: dbus.MakeVariant([]command{onPath("cat")})},
		{Name: "ExecStopPost", Value: dbus.MakeVariant([]command{onPath(unmask...), onPath(reloadUnits...)})},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")}, // one that was killed frees its name too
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
func startWhenGone(ctx context.Context, bus *dbus.Conn, properties []sdbus.Property) error {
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
