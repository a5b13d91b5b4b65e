package doctor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/zedkube/zedkube/internal/config"
)

const configuration = "configuration"

// chooseConfig returns the configuration to judge by, which is the running agent's
// if there is one, and what it has found about the file. It is nil if there is none.
func chooseConfig(o Options) (*config.Config, []Check) {
	written, err := config.Load(o.ConfigFile)
	written.Kubeconfig = cmp.Or(o.Kubeconfig, written.Kubeconfig)
	switch {
	case err != nil && o.Running == nil: // checking the defaults instead would mislead
		return nil, []Check{fail(configuration, err.Error(), "correct it, and run zedkube doctor again for the other checks")}
	case err != nil:
		return o.Running, []Check{fail(configuration, err.Error(),
			"correct it: the agent runs its last good configuration, which the other checks go by, and starts no operation but a deadline's")}
	case o.Running == nil:
		return &written, []Check{checkConfigFile(o.ConfigFile)}
	}
	return o.Running, append([]Check{checkConfigFile(o.ConfigFile)}, compareConfigs(*o.Running, written)...)
}

func checkConfigFile(path string) Check {
	path = cmp.Or(path, config.DefaultPath)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return pass(configuration, "there is no "+path+", so the defaults apply")
	}
	return pass(configuration, path+" is valid")
}

func compareConfigs(running, written config.Config) (checks []Check) {
	reloaded, needRestart := running.Reloaded(written)
	if len(needRestart) > 0 {
		checks = append(checks, warn(configuration, "the agent runs with another "+strings.Join(needRestart, ", ")+" than the file has",
			"restart the agent; a reload does not change these keys"))
	}
	if !sameConfig(running, reloaded) {
		checks = append(checks, warn(configuration, "the file differs from what the agent runs, which the other checks go by",
			"give this command the agent's own --config; if this is it, run systemctl reload zedkube, and see the agent's log"))
	}
	if len(checks) == 0 {
		return []Check{pass(configuration, "the agent runs it")}
	}
	return checks
}

// sameConfig compares the JSON, which is how the agent has handed its configuration over.
func sameConfig(a, b config.Config) bool {
	first, _ := json.Marshal(a) // strings, numbers and booleans always encode
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
