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
	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/cluster/order"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/site"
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
		if agent.Liveness == model.AgentDead || agent.Liveness == model.AgentUnknown {
			a.printMessage(fmt.Sprintf("Warning: %s may stay on, because %s. Run zedkube shutdown --deadline there.", agent.Node.Name, agent.Sentence))
		}
	}
	if !options.NoWait {
		return a.followOrder(ctx, s, created, false)
	}
	// The host that runs this may be on the same battery.
	return printOrder(a.newRollPrinter(), site.Observation{Order: created, Agents: s.Agents})
}

func (a *App) confirmOrder(ctx context.Context, options RequestOptions, s *site.Site) error {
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

func (a *App) createOrder(ctx context.Context, s *site.Site, request model.Request) (model.Order, error) {
	mended, crdErr := s.EnsureCRD(ctx) // the CRD may be there all the same
	switch mended {
	case order.CRDMissing:
		a.printMessage("The CRD of NodeOperation has been installed.")
	case order.CRDOutdated:
		a.printMessage("The CRD of NodeOperation has been upgraded.")
	}
	name := site.NewName(request, time.Now())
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

func printOrder(printer *rollPrinter, o site.Observation) error {
	roll := render.Roll{Name: o.Order.Name, Operation: o.Order.Request.Name(), State: cmp.Or(o.Order.Status.State, model.OrderPending), Outage: o.Outage}
	roll.Left = printer.estimator.left(o)
	return printer.print(roll, site.Entries(o.Order, nil), o.Agents)
}

func (a *App) followOrder(ctx context.Context, s *site.Site, created model.Order, noWait bool) error {
	return a.followObserved(ctx, s, created, noWait, func(o site.Observation) site.Observation { return o })
}

// followObserved follows what view shows of the order.
func (a *App) followObserved(ctx context.Context, s *site.Site, created model.Order, noWait bool, view func(site.Observation) site.Observation) error {
	printer := a.newRollPrinter()
	follower := site.Follower{NoWait: noWait}
	for observation := range s.Watch(ctx, created) {
		observation = view(observation)
		if err := printOrder(printer, observation); err != nil {
			return err
		}
		decision := follower.Observe(observation)
		if decision.Result != site.Undecided {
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
func (a *App) abandon(ctx context.Context, s *site.Site, o model.Order, abandoned []model.OrderEntry) error {
	if len(abandoned) == 0 {
		return nil
	}
	cause := func(current model.OrderEntry) string {
		if seen := (model.OrderStatus{Entries: abandoned}).Entry(current.Node); seen.State == current.State {
			return seen.Message
		}
		return ""
	}
	_, err := s.EndEntries(ctx, o, site.Ending{State: model.OrderFailed, Cause: cause})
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

// concludeOrder says how an order has ended. It returns an error unless that is as the operator wished.
func (a *App) concludeOrder(o site.Observation, result site.Result) error {
	request := o.Order.Request
	entries := site.Entries(o.Order, nil)
	switch result {
	case site.Accepted:
		a.printCommand("Every agent has accepted the "+request.Name()+". To follow it, run:", a.suggest("zedkube status --all --watch"))
		return nil
	case site.Succeeded:
		a.printSuccess(o, entries)
		return nil
	case site.Deleted:
		return fmt.Errorf("the NodeOperation %s has been deleted, which cancels the %s on the nodes that have not yet gone down", o.Order.Name, request.Name())
	case site.Unconfirmed:
		return a.concludeUnconfirmed(o, entries)
	}
	a.printOtherNodes(o.Order, entries)
	return orderFailure(o, entries)
}

func (a *App) printSuccess(o site.Observation, entries []model.OrderEntry) {
	request, nodes := o.Order.Request, o.Order.Nodes
	names := listOf(nodes)
	switch {
	case request.Purpose == model.Retirement:
		a.printRetirement(o.Agents, entries...)
	case request.Purpose == model.Maintenance:
		a.printCommand("Drained for maintenance, through any number of boots: "+names+". Afterwards, run:", a.suggest("zedkube maintenance end", nodeFlag(nodes)))
	case request.Operation == ds.Drain:
		a.printCommand("Drained until the next boot: "+names+". To give up the drain sooner, run:", a.suggest("zedkube cancel", nodeFlag(nodes)))
	case request.Operation == ds.Shutdown:
		a.printMessage("Powering off: " + names + ".")
	case request.Operation == ds.Update:
		a.printMessage(fmt.Sprintf("At work on version %s: %s.", request.Version, names))
	default:
		a.printMessage("Rebooted and back at work: " + names + ".")
	}
}

// concludeUnconfirmed says what is known of a shutdown. An agent that has recorded
// a deadline keeps it without the API, so only one without a deadline is in doubt.
func (a *App) concludeUnconfirmed(o site.Observation, entries []model.OrderEntry) error {
	if o.Outage != "" {
		a.printMessage("The API no longer answers, as is to be expected once its nodes are off. This is the last that is known.")
	}
	a.printNodes("Powering off", nodesIn(entries, model.OrderSucceeded), "")
	underWay := nodesIn(entries, model.OrderWaiting, model.OrderRunning, model.OrderSuspended, model.OrderHalted)
	pending := nodesIn(entries, model.OrderPending)
	if o.Order.Request.Deadline == 0 {
		a.printNodes("Not known to be off", append(underWay, pending...), "")
		return fmt.Errorf("the API has gone before every node had reported its shutdown: %s", o.Outage)
	}
	a.printNodes("Accepted, but not known to be off", underWay, "An agent that runs keeps the deadline without the API.")
	a.printNodes("Not taken up by an agent, and perhaps still on", pending, "Run zedkube shutdown --deadline there.")
	return nil
}

// printOtherNodes says what a failure means for the rest of the order.
func (a *App) printOtherNodes(o model.Order, entries []model.OrderEntry) {
	a.printNodes("Succeeded", nodesIn(entries, model.OrderSucceeded), "")
	a.printNodes("Drained", nodesIn(entries, model.OrderDrained), "")
	if halted := nodesIn(entries, model.OrderHalted); len(halted) > 0 {
		a.printCommand(fmt.Sprintf("Halted, and still at work: %s. To try the %s again, and then let it go on there, run:", listOf(halted), o.Request.Name()), a.suggest("zedkube retry --all"))
	} else if failed := nodesIn(entries, model.OrderFailed); len(failed) > 0 && o.Request.Deadline == 0 {
		a.printCommand("To try again, run:", a.suggest("zedkube retry", nodeFlag(failed)))
	}
	if open := nodesIn(entries, model.OrderPending, model.OrderWaiting, model.OrderRunning, model.OrderSuspended); len(open) > 0 {
		a.printCommand(fmt.Sprintf("The %s still goes ahead on %s. To cancel that, run:", o.Request.Name(), listOf(open)), a.suggest("kubectl delete nodeoperation", o.Name))
	}
}

func (a *App) printNodes(label string, nodes []string, advice string) {
	if len(nodes) > 0 {
		a.printMessage(strings.TrimSpace(fmt.Sprintf("%s: %s. %s", label, listOf(nodes), advice)))
	}
}

// orderFailure names the nodes in the worst state that any has, with the first one's cause.
func orderFailure(o site.Observation, entries []model.OrderEntry) error {
	name := o.Order.Request.Name()
	for _, worst := range []struct {
		state model.OrderState
		verb  string
	}{
		{model.OrderFailed, "has failed"},
		{model.OrderHalted, "is halted"},
		{model.OrderCancelled, "has been cancelled"},
		{model.OrderDropped, "has been dropped"},
	} {
		if nodes := nodesIn(entries, worst.state); len(nodes) > 0 {
			text := fmt.Sprintf("the %s %s on %s: %s", name, worst.verb, listOf(nodes), o.Order.Status.Entry(nodes[0]).Message)
			return errors.New(strings.TrimSuffix(text, ": "))
		}
	}
	if pending := nodesIn(entries, model.OrderPending); len(pending) > 0 {
		agent, _ := o.Agents.On(pending[0])
		return fmt.Errorf("no agent is known to have taken up the %s of %s: %s", name, listOf(pending), cmp.Or(o.Outage, site.WhySilent(agent)))
	}
	return fmt.Errorf("the %s has failed: %s", name, o.Order.Status.Message)
}
