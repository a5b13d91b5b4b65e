// Package doctor checks whether an installation would get through a drain. It
// only reads: of the actions and hooks it runs only osVersion, and it uses D-Bus only if the guard is on.
package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/zedkube/zedkube/internal/config"
)

// Result is how a check went.
type Result string

// The results.
const (
	Pass Result = "ok"
	Warn Result = "warn" // it may stall a drain, or weaken a promise
	Fail Result = "fail"
)

// Check is one finding. Any but a Pass has a Fix.
type Check struct {
	Name    string `json:"name"`
	Result  Result `json:"result"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is OK unless a check has failed.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

func pass(name, message string) Check      { return Check{name, Pass, message, ""} }
func warn(name, message, fix string) Check { return Check{name, Warn, message, fix} }
func fail(name, message, fix string) Check { return Check{name, Fail, message, fix} }

// Options say which installation to examine.
type Options struct {
	// An empty ConfigFile or Kubeconfig means the one that the agent would use.
	ConfigFile, Kubeconfig string
	// Running is what the agent on this host runs, or nil if that is not known.
	Running *config.Config
	// LeavesHost is set if the report will. It then describes a mistake in the configuration without quoting the file.
	LeavesHost bool
}

// Examine runs every check that can be run.
func Examine(ctx context.Context, options Options) Report {
	cfg, checks := chooseConfig(options)
	if cfg != nil {
		checks = slices.Concat(
			checks,
			checkHost(*cfg),
			checkSentinel(cfg.SentinelFile),
			checkPrograms(*cfg),
			checkReporting(*cfg),
			checkImages(*cfg),
			runConcurrently(ctx, *cfg, checkUpdates, checkSlots, checkRollback, checkAgent, checkGuard, checkDeviceConfig, checkCluster, checkLonghornURL, checkPrometheus),
		)
	}
	return newReport(checks)
}

func newReport(checks []Check) Report {
	failed := slices.ContainsFunc(checks, func(c Check) bool { return c.Result == Fail })
	return Report{OK: !failed, Checks: checks}
}

// runConcurrently runs the checks in parallel, so that one that hangs does not use up the others' time.
func runConcurrently[T any](ctx context.Context, subject T, checks ...func(context.Context, T) []Check) []Check {
	results := make([][]Check, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { results[i] = check(ctx, subject) })
	}
	running.Wait()
	return slices.Concat(results...)
}

const configuration = "configuration"

// chooseConfig returns the configuration to judge by, which is the running agent's
// if there is one, and what it has found about the file. It is nil if there is none.
func chooseConfig(o Options) (*config.Config, []Check) {
	file, written, err := config.Open(o.ConfigFile)
	if err != nil && o.LeavesHost {
		err = errors.New(file.Describe(err).Message)
	}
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
