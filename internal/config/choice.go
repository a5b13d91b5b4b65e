package config

import (
	"cmp"
	"os"
	"slices"

	"github.com/zedkube/zedkube/internal/host"
)

// Choice is the file's configuration, or with a Mistake what stands in for it.
type Choice struct {
	Fallback
	File    *File
	Mistake error
}

// Choose says which configuration holds on this host, for a path as Open takes it.
// The agent starts on that, and the commands that stand in for the agent go by it too.
// checkNotify is notify.Check, which this package cannot import.
func Choose(path string, checkNotify func(Notify) error) Choice {
	file, written, mistake := Open(path)
	if mistake != nil {
		return Choice{Fallback: file.Fallback(), File: file, Mistake: mistake}
	}
	lastGood := *cmp.Or(file.ran, &written)
	if mistake := file.CheckOnHost(written, lastGood, checkNotify); mistake != nil {
		return Choice{Fallback: Fallback{Config: lastGood}, File: file, Mistake: mistake}
	}
	return Choice{Fallback: Fallback{Config: written}, File: file}
}

// CheckOnHost finds what only the host can tell. It looks at keys that need a restart
// too, so that a mistake in one holds the reboot, and is not found after it.
func (f *File) CheckOnHost(written, lastGood Config, checkNotify func(Notify) error) error {
	if err := checkNotify(Notify{URLs: written.Notify.URLs}); err != nil {
		return f.Refuse("notify.urls", err)
	}
	if err := checkNotify(written.Notify); err != nil {
		return f.Refuse("notify.urlFile", err)
	}
	if _, err := host.BootID(written.BootIDFile); err != nil {
		return f.Refuse("bootIDFile", err)
	}
	if _, err := host.WritableFolder(written.RunDir); err != nil && written.RunDir != lastGood.RunDir {
		return f.Refuse("runDir", err)
	}
	// One that has worked may well be missing at a boot, until Kubernetes has written it.
	if _, err := os.Stat(written.Kubeconfig); err != nil && written.Kubeconfig != "" && written.Kubeconfig != lastGood.Kubeconfig {
		return f.Refuse("kubeconfig", err)
	}
	return nil
}

// Fallback returns what to go by while the file has a mistake: the last good
// configuration, else the one that an agent has run in this boot, else what can be salvaged.
func (f *File) Fallback() Fallback {
	if f.ran != nil {
		return Fallback{Config: *f.ran}
	}
	salvaged := f.salvage()
	if f.noted != nil {
		salvaged.Config.RunDir, salvaged.Config.StateDir = f.noted.RunDir, f.noted.StateDir
	}
	if !salvaged.HasFolders() {
		return salvaged
	}
	cfg, err := LoadRunning(salvaged.Config.RunDir)
	if err != nil {
		return salvaged
	}
	// An agent in a pod may have seen these at other paths.
	cfg.RunDir, cfg.StateDir = salvaged.Config.RunDir, salvaged.Config.StateDir
	return Fallback{Config: cfg}
}

// Reloaded returns what an agent that runs c should run once the file says next. The
// keys that need a restart keep their values. It also names those of them that differ.
func (c Config) Reloaded(next Config) (running Config, needRestart []string) {
	needRestart = slices.Concat(
		keep("node", &next.Node, c.Node),
		keep("kubeconfig", &next.Kubeconfig, c.Kubeconfig),
		keep("runDir", &next.RunDir, c.RunDir),
		keep("stateDir", &next.StateDir, c.StateDir),
		keep("bootIDFile", &next.BootIDFile, c.BootIDFile),
		keep("fleetLock.listen", &next.FleetLock.Listen, c.FleetLock.Listen),
		keep("guard.enabled", &next.Guard.Enabled, c.Guard.Enabled),
		keep("guard.busAddress", &next.Guard.BusAddress, c.Guard.BusAddress),
		keep("guard.unitDir", &next.Guard.UnitDir, c.Guard.UnitDir),
		keep("turns.namespace", &next.Turns.Namespace, c.Turns.Namespace), // a turn may be held in the old Lease
		keep("metrics.listen", &next.Metrics.Listen, c.Metrics.Listen),
	)
	return next, needRestart
}

// keep puts a key's running value back, and returns the key if that was a change.
func keep[T comparable](key string, value *T, running T) []string {
	if *value == running {
		return nil
	}
	*value = running
	return []string{key}
}
