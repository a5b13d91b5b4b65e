package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// setback is a request that has failed or stalled. The status and a retry go by the same list, so an operator gets what was shown.
type setback struct {
	ds.Retry
	tryAgain func() // called only if there is no Refusal
}

// retry carries out an operator's retry. It returns why it has tried nothing, or "".
func (m *machine) retry() (refusal string) {
	var tried []string
	for _, s := range m.setbacks() {
		if s.Refusal != "" {
			refusal = cmp.Or(refusal, s.Refusal)
			continue
		}
		s.tryAgain()
		tried = append(tried, s.Source)
	}
	if len(tried) == 0 {
		return cmp.Or(refusal, "nothing has failed or stalled on this node")
	}
	m.common.Announce(model.NormalEvent("Retried", "an operator tries again what was asked by "+strings.Join(tried, " and ")))
	return ""
}

// retryAwaitsOrders leaves a retry on the Node while it would miss a NodeOperation that has failed here.
func (m *machine) retryAwaitsOrders() bool {
	return !m.knowsOrders() && len(m.orders().Setbacks()) > 0 && strings.HasPrefix(m.self().Annotations[model.RequestAnnotation], model.RetryRequest)
}

func (m *machine) publishedRetries() (retries []ds.Retry) {
	for _, s := range m.setbacks() {
		retries = append(retries, s.Retry)
	}
	return retries
}

func (m *machine) setbacks() []setback {
	all := slices.Concat(m.failedOrders(), m.failedUpdate(), m.failedRequests())
	if len(all) == 0 {
		all = m.failureBeyondRetry()
	}
	if m.irrevocable() {
		for i := range all {
			all[i].Refusal = "the node is going down"
		}
	}
	return append(all, m.stalledRequests()...)
}

func (m *machine) failedOrders() (all []setback) {
	for _, retry := range m.orders().Setbacks() {
		all = append(all, setback{retry, func() { m.orders().Retry(retry.Source, m.knownHalts()) }})
	}
	return all
}

// failedUpdate is that of a command or the controller. It outlasts its Failure, which any later request clears.
func (m *machine) failedUpdate() []setback {
	u := &m.record.Update
	if !update.HasFailed(*u) || u.Operator.List == order.List {
		return nil
	}
	retry := request.RetryOf(update.RequestOf(*u), strconv.Itoa(u.Round))
	retry.Version = u.Version
	if update.SuspendsOperations(m.record.Trial) || update.IsRollingBack(m.record.Trial) {
		retry.Refusal = "a trial or a rollback is still under way; retry when that is over"
	}
	return []setback{{retry, func() { update.Retry(u) }}}
}

// failedRequests leaves out those that are made anew by their NodeOperation or their update.
func (m *machine) failedRequests() (all []setback) {
	failure := m.record.Failure
	if failure == nil || failure.Reason == ds.ReasonCancelled {
		return nil
	}
	for _, r := range failure.Requests {
		if slices.Contains([]string{order.List, request.UpdateList, request.RollbackList}, r.List) {
			continue
		}
		retry := request.RetryOf(r, failure.At.Format(time.RFC3339Nano))
		if r.List == "" && r.Intent != "" {
			retry.Refusal = "its client does the reboot, and has been told of the failure, so that must ask again"
		}
		all = append(all, setback{retry, func() { m.intake.AskAgain(r) }})
	}
	return all
}

// failureBeyondRetry explains a failure that the status shows, although there is no request to make again.
func (m *machine) failureBeyondRetry() []setback {
	failure := m.publishedFailure()
	var why string
	switch {
	case len(m.ownTurn().Halted) > 0:
		why = "a driver does not become ready; its rollout goes on by itself once the DaemonSet is corrected, and zedkube cancel lets the other nodes try"
	case failure == nil || failure.Reason == ds.ReasonCancelled:
		return nil
	case failure.Reason == ds.ReasonVMNotStarted:
		why = "the request has been carried out, and the agent keeps trying to start the VMs"
	default:
		why = "what has failed is no longer asked for; order it anew, or clear the failure with zedkube cancel"
	}
	return []setback{{Retry: ds.Retry{Refusal: why}}}
}

func (m *machine) stalledRequests() (all []setback) {
	if !m.hasSteppedAside() {
		return nil
	}
	for _, r := range m.record.Requests {
		retry := request.RetryOf(r, "stall "+strconv.Itoa(m.record.Op.Stall.Count))
		retry.Stalled = true
		all = append(all, setback{retry, m.retryNow})
	}
	return all
}
