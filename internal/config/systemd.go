package config

import (
	"path/filepath"
	"slices"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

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
	prefix, callsSystemd := SystemdPrefix(action)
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
