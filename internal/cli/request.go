package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/cli/battery"
	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/notify"
	"github.com/zedkube/zedkube/internal/site"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

// RequestOptions are the flags of the commands that ask for an operation.
type RequestOptions struct {
	Operation   ds.Operation
	Purpose     model.Purpose
	Version     string
	ImageURL    string
	ImageSHA256 string
	Deadline    time.Duration
	Reason      string
	Overrides   model.Overrides
	Target      site.Target
	NoWait      bool
	Yes         bool
}

func (o RequestOptions) request() model.Request {
	return model.Request{
		Operation: o.Operation, Purpose: o.Purpose, Deadline: o.Deadline, Detail: o.Reason, Overrides: o.Overrides,
		Version: o.Version, ImageURL: o.ImageURL, ImageSHA256: o.ImageSHA256,
	}
}

func (o RequestOptions) validate() error {
	if o.Operation == ds.Update && o.Version == "" {
		return UsageError("say which version to update to, with --to")
	}
	if (o.ImageURL == "") != (o.ImageSHA256 == "") {
		return UsageError("--image and --sha256 go together")
	}
	if err := o.request().Validate(); err != nil {
		return UsageError(err.Error())
	}
	if o.Overrides.WithoutAPI && !o.Target.IsThisHost() {
		return UsageError("an order from afar travels through the API; run the command with --without-api on the node itself")
	}
	return checkReason(o.Reason)
}

// Request asks for an operation, and follows it: on this host until the drain is over, and from afar to its end.
func (a *App) Request(ctx context.Context, options RequestOptions) error {
	if err := cmp.Or(a.checkTarget(options.Target), options.validate()); err != nil {
		return err
	}
	if !options.Target.IsThisHost() {
		return a.order(ctx, options)
	}
	folders, err := a.agentFolders()
	if err != nil {
		return err
	}
	request := options.request()
	switch {
	case request.Deadline > 0:
		return a.shutDownInTime(ctx, folders, request, options.NoWait)
	case request.Purpose == model.Retirement:
		err = a.confirmLocalRetirement(ctx, folders.RunDir, options)
	case !options.Yes:
		err = a.confirm(ctx, overrideQuestions(options.Overrides)...)
	}
	if err != nil {
		return err
	}
	if err := send(ctx, folders.RunDir, model.Command{Request: request}); err != nil {
		return err
	}
	if status, err := control.Status(ctx, folders.RunDir); err == nil {
		a.warnIfOutranked(request, status)
	}
	if options.NoWait {
		message := fmt.Sprintf("The %s is accepted. zedkube status shows it; zedkube cancel backs out.", request.Name())
		return a.printAccepted(ctx, folders.RunDir, message)
	}
	return a.awaitRequest(ctx, folders, request)
}

// warnIfOutranked says so if the node will do something else first, or instead, because requests share one operation.
func (a *App) warnIfOutranked(request model.Request, status ds.DrainStatus) {
	if status.Phase == ds.OnTrial || status.Phase == ds.RollingBack {
		a.printMessage(fmt.Sprintf("The %s waits until the trial of an update, and any rollback, is over.", request.Name()))
		return
	}
	i := slices.IndexFunc(status.Requests, func(r ds.Request) bool { return r.Operation == status.Operation })
	// An update is staged first, and a rollout rides on any operation.
	if i < 0 || status.Operation == request.Operation || request.Operation == ds.Update || request.Operation == ds.Rollout {
		return
	}
	a.printMessage(fmt.Sprintf("Warning: the %s that %s has asked for outranks this %s, so that is what %s will do. To prevent it, run zedkube cancel, and then ask again.",
		status.Operation, status.Requests[i].Source, request.Name(), status.Node))
}

// send returns once the agent has recorded the command, or says why it has not.
func send(ctx context.Context, runDir string, command model.Command) error {
	err := control.Send(ctx, runDir, command)
	if errors.Is(err, control.ErrGone) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("no answer (%w); zedkube status shows whether the command was recorded", err)
	}
	return err
}

// printAccepted ends a command that does not wait.
func (a *App) printAccepted(ctx context.Context, runDir, message string) error {
	a.printMessage(message)
	if !a.JSON {
		return nil
	}
	status, err := control.Status(ctx, runDir)
	if err != nil {
		return nil //nolint:nilerr // the command has succeeded, even if the node is already going down
	}
	lines := jsonLines[ds.DrainStatus]{out: a.Out}
	return lines.write(status)
}

func (a *App) awaitRequest(ctx context.Context, folders config.Folders, request model.Request) error {
	operation := request.Operation
	status, err := a.follow(ctx, folders.RunDir, newDrainEstimator(folders.StateDir), func(s ds.DrainStatus) bool {
		return s.Phase == ds.Complete || control.RequestError(request, s) != nil || retirementIsStuck(request, s)
	})
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("stopped following, but the %s goes on: zedkube status shows it, and zedkube cancel backs out", request.Name())
	}
	if err != nil {
		return err
	}
	if operation == ds.Update && runsVersion(folders.StateDir, request.Version) {
		a.printMessage(fmt.Sprintf("%s already runs version %s.", status.Node, request.Version))
		return nil
	}
	if err := control.RequestError(request, status); err != nil {
		return err
	}
	if retirementIsStuck(request, status) {
		return a.stuckRetirementError(status)
	}
	if operation != ds.Drain {
		if err := control.ImmediateActionError(ctx, folders.RunDir); err != nil {
			return err
		}
	}

	skipped := slices.ContainsFunc(status.Warnings, func(w ds.Blocker) bool { return w.Reason == ds.ReasonDrainSkipped })
	switch {
	case skipped && operation == ds.Drain:
		// Another request's permission has skipped it. A script must not go on as if the node were empty.
		return fmt.Errorf("the drain of %s has been skipped, and its VMs and pods may still run", status.Node)
	case skipped:
		a.printMessage(fmt.Sprintf("The drain of %s is skipped, and the %s goes ahead.", status.Node, status.Operation))
	case request.Purpose == model.Retirement:
		return a.printLocalRetirement(ctx, status.Node)
	case request.Purpose == model.Maintenance:
		a.printMessage(status.Node + " is drained. It stays so through any number of boots, until zedkube maintenance end.")
	case status.Operation == ds.Drain:
		a.printMessage(status.Node + " is drained. It stays so until it boots, or until zedkube cancel.")
	default:
		a.printMessage(fmt.Sprintf("%s is drained, and the %s goes ahead.", status.Node, status.Operation))
	}
	return nil
}

// runsVersion tells an update that had nothing to do from one that was cancelled. The status shows neither.
func runsVersion(stateDir, version string) bool {
	record, err := host.LoadRecord(stateDir)
	return err == nil && record.Update.State == model.UpdateDone && record.Update.Version == version
}

// WithoutAPIFlag names the one override that only reboot and shutdown take.
const WithoutAPIFlag = "without-api"

// OverrideFlag is a flag that lifts one protection.
type OverrideFlag struct {
	Name, Usage string
	Value       *bool
	risk        string // empty if it needs no confirmation
}

// OverrideFlags returns a flag for each field of o.
func OverrideFlags(o *model.Overrides) []OverrideFlag {
	return []OverrideFlag{{
		Name:  "ignore-budgets",
		Usage: "delete pods that a PodDisruptionBudget protects",
		Value: &o.IgnoreBudgets,
		risk:  "pods are deleted although their PodDisruptionBudget forbids it. An application may go down, or lose its quorum.",
	}, {
		Name:  "stop-vms",
		Usage: "shut down VMs that would otherwise block the drain",
		Value: &o.StopVMs,
		risk: "VMs that would block the drain, or whose migration fails, are shut down instead. " +
			"They are off until they start on another node, or this one is back.",
	}, {
		Name:  "accept-redundancy-loss",
		Usage: "go although a volume has too few copies on other nodes",
		Value: &o.AcceptLoss,
		risk: "the node goes although a volume has too few good copies elsewhere. Such a volume may be offline, and its users stopped, " +
			"until this node is back. If it never is, the data may be lost.",
	}, {
		Name:  "skip-window",
		Usage: "do not wait for a maintenance window",
		Value: &o.SkipWindow,
	}, {
		Name:  WithoutAPIFlag,
		Usage: "skip the drain if the Kubernetes API cannot be read",
		Value: &o.WithoutAPI,
		risk: "if the API still cannot be read after 10 s, the node goes down without a drain and without a turn. " +
			"Its VMs and pods go down with it, it may hold a volume's last good copy, and another node may be down at the same time.",
	}}
}

// overrideQuestions returns a question for each risky override that is set.
func overrideQuestions(o model.Overrides) (questions []question) {
	for _, flag := range OverrideFlags(&o) {
		if *flag.Value && flag.risk != "" {
			questions = append(questions, question{subject: "--" + flag.Name, risk: flag.risk, prompt: "Allow this?"})
		}
	}
	return questions
}

// shutDownInTime is shutdown --deadline on this host. It asks no question, and needs no API.
func (a *App) shutDownInTime(ctx context.Context, folders config.Folders, request model.Request, noWait bool) error {
	chosen := config.Choose(a.ConfigFile, notify.Check)
	cfg := chosen.Config
	cfg.RunDir, cfg.StateDir = folders.RunDir, folders.StateDir
	published, _ := readPublished(cfg.RunDir)
	shutdown := battery.Shutdown{
		Config:        cfg,
		Node:          cmp.Or(published.Node, cfg.Node),
		Request:       request,
		NoWait:        noWait,
		ActionInDoubt: slices.Contains(chosen.Doubts, "actions"),
		Say:           a.printMessage,
		Follow: func(ctx context.Context, done func(ds.DrainStatus) bool) (ds.DrainStatus, error) {
			return a.follow(ctx, cfg.RunDir, drainEstimator{}, done)
		},
		RunAgent: func(ctx context.Context) {
			options := zedkube.Options{ConfigFile: a.ConfigFile, Log: a.ErrOut, Version: a.BuildVersion}
			if err := zedkube.Run(ctx, options); err != nil {
				a.warn(fmt.Errorf("the agent has ended: %w", err))
			}
		},
	}
	leftToAgent, err := shutdown.Run(ctx)
	if leftToAgent {
		return a.printAccepted(ctx, cfg.RunDir, "The shutdown is accepted. zedkube status shows it; zedkube cancel backs out.")
	}
	return err
}
