package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/cli/remote"
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// concludeOrder says how an order has ended. It returns an error unless that is as the operator wished.
func (a *App) concludeOrder(o remote.Observation, result remote.Result) error {
	request := o.Order.Request
	entries := remote.Entries(o.Order, nil)
	switch result {
	case remote.Accepted:
		a.printCommand("Every agent has accepted the "+request.Name()+". To follow it, run:", a.suggest("zedkube status --all --watch"))
		return nil
	case remote.Succeeded:
		a.printSuccess(o, entries)
		return nil
	case remote.Deleted:
		return fmt.Errorf("the NodeOperation %s has been deleted, which cancels the %s on the nodes that have not yet gone down", o.Order.Name, request.Name())
	case remote.Unconfirmed:
		return a.concludeUnconfirmed(o, entries)
	}
	a.printOtherNodes(o.Order, entries)
	return orderFailure(o, entries)
}

func (a *App) printSuccess(o remote.Observation, entries []model.OrderEntry) {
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
func (a *App) concludeUnconfirmed(o remote.Observation, entries []model.OrderEntry) error {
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
func orderFailure(o remote.Observation, entries []model.OrderEntry) error {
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
		return fmt.Errorf("no agent is known to have taken up the %s of %s: %s", name, listOf(pending), cmp.Or(o.Outage, remote.WhySilent(agent)))
	}
	return fmt.Errorf("the %s has failed: %s", name, o.Order.Status.Message)
}
