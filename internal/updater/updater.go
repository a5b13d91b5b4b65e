// Package updater carries out the steps of an update on the host: by the commands
// of the configuration, or by a built-in updater such as RAUC.
package updater

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// builtIn has each value of update.updater. The name is also that of its program, unless update.command gives another.
var builtIn = map[string]func(program) Updater{
	"rauc":   func(p program) Updater { return rauc{p} },
	"mender": func(p program) Updater { return mender{p} },
}

// Names returns the names of the built-in updaters.
func Names() []string { return slices.Sorted(maps.Keys(builtIn)) }

// Updater installs a version beside the running one, and chooses which of them boots.
type Updater interface {
	// Steps has what the updater can do. The plan asks for nothing else.
	Steps() map[model.HostCommand]Step
	// NeedsImage reports whether the agent must download a file for it. Otherwise it fetches a version by itself.
	NeedsImage() bool
	// Booted returns as much as the updater knows of the slot that runs.
	Booted(ctx context.Context) (Slot, error)
	// Replaces returns the host's mount points whose content an update leaves behind.
	// Without an image it answers for an update of the whole system.
	Replaces(ctx context.Context, imagePath string) ([]string, error)
}

// Step carries out one command. Running it a second time does no harm.
type Step func(context.Context, model.Run) model.Result

// Slot is one of the places that hold a version. Either field may be empty.
type Slot struct{ Name, Version string }

// Runner runs a host's actions and hooks. One that is configured takes the place of the built-in updater's step.
type Runner struct {
	Updater string   // one of Names, or "" for none
	Program []string // how to run it, if not by its name
	// Commands has the time limit of each command, and the arguments of those that are configured.
	Commands map[model.HostCommand]host.Command
	StateDir string
	Root     string // the folder that has /etc and /proc
}

// updater returns the built-in updater, with the command's time limit. Without one, the commands stand in.
func (r Runner) updater(command model.HostCommand) Updater {
	create, found := builtIn[r.Updater]
	if !found {
		return commands{}
	}
	p := program{args: r.Program, timeout: r.Commands[command].Timeout}
	if len(p.args) == 0 {
		p.args = []string{r.Updater}
	}
	return create(p)
}

func (r Runner) steps(u Updater, node string) map[model.HostCommand]Step {
	steps := u.Steps()
	maps.Copy(steps, commands{node: node, configured: r.Commands}.Steps())
	return steps
}

// Abilities returns the commands that Run can carry out.
func (r Runner) Abilities() map[model.HostCommand]bool {
	can := map[model.HostCommand]bool{model.RunOSVersion: true}
	for command := range r.steps(r.updater(""), "") {
		can[command] = true
	}
	return can
}

// NeedsImage reports whether the built-in updater installs from a file that the agent downloads.
func (r Runner) NeedsImage() bool { return r.updater("").NeedsImage() }

// Run runs any action or hook for that node.
func (r Runner) Run(ctx context.Context, node string, run model.Run) model.Result {
	u := r.updater(run.Command)
	step := r.steps(u, node)[run.Command]
	switch {
	case run.Command == model.RunOSVersion:
		return r.readVersion(ctx, u, step, run)
	case step == nil:
		return model.Result{Err: "actions." + string(run.Command) + " is not configured"}
	case run.Command == model.RunStage:
		if err := r.CheckStateDir(ctx, run.ImagePath); err != nil {
			return resultOf(err)
		}
	}
	return step(ctx, run)
}

// readVersion prefers actions.osVersion to the updater's word, and that to the files. The slot's name comes with each.
func (r Runner) readVersion(ctx context.Context, u Updater, configured Step, run model.Run) model.Result {
	slot, err := u.Booted(ctx)
	if err != nil {
		return resultOf(err)
	}
	result := model.Result{Output: slot.Version}
	if configured != nil {
		result = configured(ctx, run)
	} else if slot.Version == "" {
		if result.Output, err = versionInFiles(r.Root); err != nil {
			return resultOf(err)
		}
	}
	if result.Err == "" && strings.TrimSpace(result.Output) == "" {
		result.Err = "actions.osVersion prints nothing"
	}
	result.Slot = slot.Name
	return result
}

// commands is the updater that the actions of the configuration make up. It knows nothing of slots.
type commands struct {
	node       string
	configured map[model.HostCommand]host.Command
}

func (c commands) Steps() map[model.HostCommand]Step {
	steps := map[model.HostCommand]Step{}
	for name, command := range c.configured {
		if len(command.Args) > 0 {
			steps[name] = func(ctx context.Context, run model.Run) model.Result {
				return host.RunConfigured(ctx, command, c.node, run)
			}
		}
	}
	return steps
}

func (commands) NeedsImage() bool { return false }

func (commands) Booted(context.Context) (Slot, error) { return Slot{}, nil }

func (commands) Replaces(context.Context, string) ([]string, error) { return nil, nil }

// program is a built-in updater's command line.
type program struct {
	args    []string
	timeout time.Duration
}

func (p program) run(ctx context.Context, args ...string) (host.Result, error) {
	result, err := host.Run(ctx, host.Command{Args: slices.Concat(p.args, args), Timeout: p.timeout})
	if result.Signalled {
		err = killedError{err}
	}
	return result, err
}

// These errors tell the plan whether another try can help.
type (
	killedError struct{ error } // someone else has killed the program
	busyError   struct{ error } // the updater is at other work
	finalError  struct{ error } // the updater has given the version up
)

func (e killedError) Unwrap() error { return e.error }
func (e busyError) Unwrap() error   { return e.error }
func (e finalError) Unwrap() error  { return e.error }

// stepOf makes a Step of a function that has no output.
func stepOf(do func(context.Context, model.Run) error) Step {
	return func(ctx context.Context, run model.Run) model.Result { return resultOf(do(ctx, run)) }
}

func resultOf(err error) model.Result {
	if err == nil {
		return model.Result{}
	}
	result := model.Result{Err: err.Error(), LastLines: host.LastLines(err)}
	_, result.Signalled = errors.AsType[killedError](err)
	_, result.Transient = errors.AsType[busyError](err)
	_, result.Final = errors.AsType[finalError](err)
	return result
}
