package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model/format"
	"github.com/zedkube/zedkube/internal/report/notify"
)

func checkHost(cfg config.Config) []Check {
	return []Check{checkStateDir(cfg.StateDir), checkRunDir(cfg.RunDir), checkBootID(cfg.BootIDFile)}
}

// checkSentinel finds a file that could never appear, such as one under /var/run in the pod.
func checkSentinel(path string) []Check {
	if path == "" {
		return nil
	}
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return []Check{warn("sentinelFile", "there is no folder "+dir+", so nothing asks for a reboot until it is made",
			"in a pod, mount the folder from the host; the host's /var/run is there as /run")}
	}
	return []Check{pass("sentinelFile", "its folder exists")}
}

// checkReporting finds settings for notifications and metrics that parse, but would stop the agent at its start.
func checkReporting(cfg config.Config) (checks []Check) {
	if err := notify.Check(cfg.Notify); err != nil {
		checks = append(checks, fail("notify", err.Error(), "correct it, or the agent starts no operation but a deadline's"))
	}
	if address := cfg.Metrics.Listen; address != "" && address == cfg.FleetLock.Listen {
		checks = append(checks, fail("metrics.listen", "fleetLock.listen has the same address", "give each its own port"))
	}
	return checks
}

// writable examines the folder, or the one in which the agent would make it.
func writable(dir string) (volume unix.Statfs_t, err error) {
	dir, err = host.WritableFolder(dir)
	if err != nil {
		return volume, err
	}
	if err := unix.Statfs(dir, &volume); err != nil {
		return volume, fmt.Errorf("%s: %w", dir, err)
	}
	if volume.Blocks > 0 && volume.Bfree == 0 {
		return volume, fmt.Errorf("the disk of %s is full", dir)
	}
	return volume, nil
}

const folderFix = "run this as the agent's user, or set the key to a folder that it can write to"

func checkStateDir(dir string) Check {
	const name = "stateDir"
	volume, err := writable(dir)
	if err != nil {
		return fail(name, err.Error(), folderFix)
	}
	switch _, err := host.LoadRecord(dir); {
	case errors.Is(err, format.ErrDamaged):
		return warn(name, err.Error(), "the agent sets it aside when it starts; make any pending request again")
	case err != nil:
		return fail(name, err.Error(), "make the record readable, with the release that wrote it")
	case volume.Type == unix.TMPFS_MAGIC:
		return warn(name, dir+" is in memory, so a boot erases the record and the history", "set stateDir to a folder on a disk")
	}
	return pass(name, dir+" is writable")
}

func checkRunDir(dir string) Check {
	if _, err := writable(filepath.Join(dir, "zedkube")); err != nil {
		return fail("runDir", err.Error(), folderFix)
	}
	return pass("runDir", dir+" is writable")
}

func checkBootID(path string) Check {
	id, err := host.BootID(path)
	if err != nil {
		return fail("bootIDFile", err.Error(), "point it at the host's /proc/sys/kernel/random/boot_id")
	}
	return pass("bootIDFile", "this boot is "+id)
}

// checkPrograms looks for each configured program. It never runs one.
func checkPrograms(cfg config.Config) (checks []Check) {
	if len(cfg.Actions.StageUpdate) == 0 && len(cfg.Actions.ActivateUpdate) == 0 && cfg.Update.Updater == "" {
		cfg.Actions.OSVersion = nil // only an update needs it
	}
	for _, command := range cfg.Commands() {
		if len(command.Args) > 0 {
			checks = append(checks, checkProgram(strings.TrimSuffix(command.Key, ".command"), command.Args[0]))
		}
	}
	return checks
}

func checkProgram(key, program string) Check {
	path, err := exec.LookPath(program)
	switch {
	case err == nil:
		return pass(key, path+" is executable")
	case errors.Is(err, fs.ErrNotExist) && strings.Contains(program, " "):
		// The configuration accepts this, since a path may have a space in it.
		return fail(key, fmt.Sprintf("there is no program %q; no shell is used, so a space does not start an argument", program),
			"put a comma between arguments, as in [/usr/bin/program, argument]; or install the program, if that is its path")
	}
	return fail(key, err.Error(), "install the program and make it executable, or give its full path")
}
