package config

import "slices"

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
