package config

import (
	"path/filepath"
	"slices"

	"github.com/zedkube/zedkube/internal/host"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// inhibitable lists the operations whose action a logind inhibitor may refuse.
func (c Config) inhibitable() (operations []ds.Operation) {
	if c.asksLogind(c.Actions.Reboot) {
		operations = append(operations, ds.Reboot, ds.Update)
	}
	if c.asksLogind(c.Actions.Shutdown) {
		operations = append(operations, ds.Shutdown)
	}
	return operations
}

// asksLogind takes a script for a call of systemd only if the guard says that the host has systemd.
func (c Config) asksLogind(action []string) bool {
	prefix, callsSystemd := host.SystemdPrefix(action)
	if !callsSystemd {
		return len(action) > 0 && bool(c.Guard.Enabled)
	}
	var pastInhibitors []string
	switch filepath.Base(action[len(prefix)]) {
	case "systemctl":
		pastInhibitors = []string{"start", "-f", "-ff", "--force", "-i", "--ignore-inhibitors", "--check-inhibitors=no"}
	case "reboot", "poweroff", "halt":
		pastInhibitors = []string{"-f", "--force"}
	}
	return !slices.ContainsFunc(action, func(word string) bool { return slices.Contains(pastInhibitors, word) })
}
