package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/zedkube/zedkube/conf/crd"
	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/report/agentreport"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// PrintCRD prints the definition of NodeOperation, for an administrator to apply.
func (a *App) PrintCRD() error {
	_, err := fmt.Fprint(a.Out, crd.NodeOperation())
	return err
}

// order makes a NodeOperation for the chosen nodes, and follows it.
func (a *App) order(ctx context.Context, options RequestOptions) error {
	s, err := a.openSite(ctx, options.Target)
	if err != nil {
		return err
	}
	if err := a.confirmOrder(ctx, options, s); err != nil {
		return err
	}
	request := options.request()
	request.Detail = withAuthor(options.Reason)
	created, err := a.createOrder(ctx, s, request)
	if err != nil {
		return err
	}
	a.printMessage(fmt.Sprintf("The NodeOperation %s orders the %s of %s.", created.Name, request.Name(), listOf(s.Chosen.Names())))

	if request.Deadline == 0 {
		if err := s.Prune(ctx); err != nil && ctx.Err() == nil {
			a.printMessage("Warning: " + err.Error())
		}
		return a.followOrder(ctx, s, created, options.NoWait)
	}
	for _, agent := range s.Chosen {
		if agent.Liveness == agentreport.Dead || agent.Liveness == agentreport.Unknown {
			a.printMessage(fmt.Sprintf("Warning: %s may stay on, because %s. Run zedkube shutdown --deadline there.", agent.Node.Name, agent.Sentence))
		}
	}
	if !options.NoWait {
		return a.followOrder(ctx, s, created, false)
	}
	// The host that runs this may be on the same battery.
	return printOrder(a.newRollPrinter(), remote.Observation{Order: created, Agents: s.Agents})
}

func (a *App) confirmOrder(ctx context.Context, options RequestOptions, s *remote.Site) error {
	if options.Purpose == model.Retirement {
		return a.confirmRetirement(ctx, options, s)
	}
	// A UPS's script must not fail for want of --yes.
	if options.Yes || options.Deadline > 0 && !a.canAsk() {
		return nil
	}
	subject := fmt.Sprintf("the %s of %s at %s", options.request().Name(), listOf(s.Chosen.Names()), s.Server())
	var questions []question
	switch {
	case options.Operation == ds.Shutdown:
		questions = append(questions, question{subject: subject, risk: "zedkube cannot power a node on again.", prompt: "Go ahead?"})
	case len(options.Target.Nodes) == 0:
		questions = append(questions, question{subject: subject, prompt: "Order " + subject + "?"})
	}
	return a.confirm(ctx, append(questions, overrideQuestions(options.Overrides)...)...)
}

func (a *App) createOrder(ctx context.Context, s *remote.Site, request model.Request) (model.Order, error) {
	mended, crdErr := s.EnsureCRD(ctx) // the CRD may be there all the same
	switch mended {
	case order.CRDMissing:
		a.printMessage("The CRD of NodeOperation has been installed.")
	case order.CRDOutdated:
		a.printMessage("The CRD of NodeOperation has been upgraded.")
	}
	name := remote.NewName(request, time.Now())
	created, err := s.Create(ctx, name, request, s.Chosen.Names(), mended == order.CRDMissing)
	howToInstall := a.suggest(order.ApplyCommand)
	switch {
	case err == nil:
		return created, nil
	case errors.Is(err, order.ErrNotInstalled) && crdErr != nil:
		return created, crdErr
	case errors.Is(err, order.ErrNotInstalled):
		return created, fmt.Errorf("%w, and you may not install it; an administrator can, with: %s", err, howToInstall)
	case apierrors.IsBadRequest(err) || apierrors.IsInvalid(err):
		return created, fmt.Errorf("%s; if the CRD is outdated, an administrator can upgrade it with: %s", kube.Explain(err), howToInstall)
	case kube.IsUnreachable(err) || ctx.Err() != nil:
		return created, fmt.Errorf("no answer (%s); this shows whether the order was made: %s", kube.Explain(err), a.suggest("kubectl get nodeoperation", name))
	}
	return created, errors.New("cannot create the NodeOperation: " + kube.Explain(err))
}

func printOrder(printer *rollPrinter, o remote.Observation) error {
	roll := render.Roll{Name: o.Order.Name, Operation: o.Order.Request.Name(), State: cmp.Or(o.Order.Status.State, model.OrderPending), Outage: o.Outage}
	roll.Left = printer.estimator.left(o)
	return printer.print(roll, remote.Entries(o.Order, nil), o.Agents)
}

func (a *App) followOrder(ctx context.Context, s *remote.Site, created model.Order, noWait bool) error {
	return a.followObserved(ctx, s, created, noWait, func(o remote.Observation) remote.Observation { return o })
}

// followObserved follows what view shows of the order.
func (a *App) followObserved(ctx context.Context, s *remote.Site, created model.Order, noWait bool, view func(remote.Observation) remote.Observation) error {
	printer := a.newRollPrinter()
	follower := remote.Follower{NoWait: noWait}
	for observation := range s.Watch(ctx, created) {
		observation = view(observation)
		if err := printOrder(printer, observation); err != nil {
			return err
		}
		decision := follower.Observe(observation)
		if decision.Result != remote.Undecided {
			return a.concludeOrder(observation, decision.Result)
		}
		if err := a.stuckOrderError(observation); err != nil {
			return err
		}
		if err := a.abandon(ctx, s, created, decision.Abandon); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return fmt.Errorf("stopped following, but the %s goes on; to cancel it, run: %s", created.Request.Name(), a.suggest("kubectl delete nodeoperation", created.Name))
}

// abandon marks entries as Failed, unless their agents have changed their states since. The watch then shows that.
func (a *App) abandon(ctx context.Context, s *remote.Site, o model.Order, abandoned []model.OrderEntry) error {
	if len(abandoned) == 0 {
		return nil
	}
	cause := func(current model.OrderEntry) string {
		if seen := (model.OrderStatus{Entries: abandoned}).Entry(current.Node); seen.State == current.State {
			return seen.Message
		}
		return ""
	}
	_, err := s.EndEntries(ctx, o, remote.Ending{State: model.OrderFailed, Cause: cause})
	if err == nil {
		return nil
	}
	var failures []string
	for _, entry := range abandoned {
		failures = append(failures, entry.Node+": "+entry.Message)
	}
	return fmt.Errorf("%s. The order still stands, also for an agent that returns later (%w); to cancel it, run: %s",
		strings.Join(failures, "; "), err, a.suggest("kubectl delete nodeoperation", o.Name))
}
