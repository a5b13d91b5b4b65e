// Package doctor checks whether an installation would get through a drain. It
// only reads: of the actions and hooks it runs only osVersion, and it uses D-Bus only if the guard is on.
package doctor

import (
	"context"
	"slices"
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
