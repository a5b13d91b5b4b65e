package request

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// This file takes in the requests that are handed over once: by a command, or by the Node's annotation.

// errNothingToDo is no refusal: all is as the command wants it already.
var errNothingToDo = errors.New("there is nothing to do")

// Submit takes a request in. It returns why it is refused, which is also its outcome.
func (l *Ledger) Submit(r model.Request) (refusal error) {
	r.Source += r.Kind.Traits().SourceSuffix
	return l.submit(r)
}

func (l *Ledger) submit(r model.Request) (refusal error) {
	traits := r.Kind.Traits()
	err := l.carryOut(r)
	if err == nil && traits.Operation != "" {
		return nil
	}
	if err == nil && traits.IsAudited {
		l.Interventions = append(l.Interventions, l.interventionOf(r))
	}
	outcome := model.RequestOutcome{Code: ds.CodeSucceeded, At: l.now(), Number: l.nextOutcome()}
	switch {
	case errors.Is(err, errNothingToDo):
		outcome.Reason, err = ds.ReasonNothingToDo, nil
	case err != nil:
		outcome.Code, outcome.Message = ds.CodeRefused, phrase.Clip(err.Error())
	}
	if leavesOutcome(r) {
		l.Requests = append(l.Requests, model.Request{ID: r.ID, Origin: r.Origin, Kind: r.Kind, State: model.RequestEnded, Outcome: outcome, At: outcome.At})
	}
	return err
}

func (l *Ledger) interventionOf(command model.Request) model.Intervention {
	return model.Intervention{Command: command.Kind, Source: command.Source, User: command.User, At: l.now()}
}

// leavesOutcome is false where nobody could find one.
func leavesOutcome(r model.Request) bool { return r.ID != "" && r.Kind != model.KindWithdraw }

// Resubmit takes in a command that was accepted on a record which has since given way to its copy.
func (l *Ledger) Resubmit(r model.Request) {
	if HasDeadline(r) {
		r.Deadline = max(time.Second, r.DueUptime-l.Clock.Now().Up)
	}
	_ = l.submit(r) // a refusal is its outcome
}

func (l *Ledger) carryOut(r model.Request) error {
	switch {
	case r.Kind == model.KindCancel:
		return l.warnIfUnrecorded(r, l.cancel())
	case r.Kind == model.KindWithdraw:
		return l.warnIfUnrecorded(r, l.withdraw(r.Source))
	case l.SaveErr != "" && !HasDeadline(r): // the battery does not wait for a disk
		return errors.New("the request cannot be recorded: " + l.SaveErr)
	case r.Kind == model.KindGiveBack:
		return l.giveBack()
	case r.Kind == model.KindRetry:
		return l.retry(l.interventionOf(r))
	case r.Kind == model.KindUpdate:
		return l.orderUpdate(r)
	case r.Kind == model.KindRollout && len(l.Config.Rollouts) == 0:
		return errors.New("no rollouts are configured")
	case r.Kind == model.KindRollout: // those that have failed or been cancelled are made again
		l.forget(func(r model.Request) bool { return r.List == model.RolloutList && !r.IsOpen() })
	}
	l.Add(r)
	return nil
}

// warnIfUnrecorded follows a cancel, which takes effect without a record since backing out is always safe. The caller must hear that it may not last.
func (l *Ledger) warnIfUnrecorded(r model.Request, err error) error {
	switch {
	case err != nil && !errors.Is(err, errNothingToDo):
	case l.SaveErr != "":
		return errors.New("the cancellation cannot be recorded, so a restart of the agent would undo it; cancel again once this is cured: " + l.SaveErr)
	case !l.Restored && !leavesOutcome(r): // so it cannot be resubmitted
		return errors.New("the agent has no record, and has not read its copy in the cluster yet, which may bring earlier requests back; cancel again once it has")
	}
	return err
}

func (l *Ledger) cancel() error {
	switch {
	case l.Irrevocable && !l.ActionOverdue:
		return fmt.Errorf("too late: the %s has started", cmp.Or(l.Asking().Operation(), ds.Update))
	case l.CarriedThrough.Version != "":
		return errors.New("too late: the update to " + l.CarriedThrough.Version + " has been activated, and without actions.deactivateUpdate that cannot be undone")
	}
	l.Cancelled = true
	failures := l.Where(func(r model.Request) bool { return isShown(r) && (!r.Outcome.CarriedOut || !l.holdsPeers()) }) // that one is not over
	for _, failed := range failures {
		failed.Outcome.Shown = false
		if failed.Outcome.Reason == ds.ReasonAgentDead { // it has set no halt, so no retry need remain
			failed.Outcome.Code = ds.CodeCancelled
		}
	}
	cancelled := l.Where(func(r model.Request) bool {
		disturbsNobody := r.State == model.RequestPending && (FromSentinel(r) || r.StageOnly && r.Release() == l.Staged)
		return isStanding(r) && !disturbsNobody && !KeepsOut(r) // someone may be at work on the machine
	})
	for _, r := range cancelled {
		if FromRequester(*r) { // it waits for an answer
			l.Close(r, ds.CodeCancelled, ds.ReasonCancelled, "an operator has cancelled the drain")
			r.Outcome.Shown = true
		} else {
			l.CallBack(r, ds.ReasonCancelled)
		}
	}
	if len(cancelled) == 0 && len(failures) == 0 && !l.Busy {
		return errNothingToDo
	}
	return nil
}

func (l *Ledger) withdraw(source string) error {
	for _, r := range l.Where(func(r model.Request) bool { return r.Source == source }) {
		r.Outcome.Shown = false
		if isStanding(*r) && !l.IsBound(*r) {
			l.CallBack(r, ds.ReasonWithdrawn)
		}
	}
	return nil
}

func (l *Ledger) giveBack() error {
	maintenances := l.Where(func(r model.Request) bool { return isStanding(r) && r.Kind.Traits().IsMaintenance() })
	switch {
	case l.Irrevocable:
		return fmt.Errorf("too late: the %s has started; give the node back after its boot", l.Asking().Operation())
	case !l.Restored:
		return errors.New("the agent has not read the cluster yet, and does not know whether the node is in maintenance")
	case len(maintenances) == 0:
		return errNothingToDo
	}
	for _, r := range maintenances {
		l.CallBack(r, "")
	}
	return nil
}

// WantsRollouts reports whether an operator has asked for the rollouts that are not automatic.
func (l *Ledger) WantsRollouts() bool { return l.Last(asksForRollouts) != nil }

// Rollouts is how the drivers on this node stand.
type Rollouts struct {
	// AreUnknown is set while they cannot be read, or the operation has yet to restart one.
	AreUnknown bool
	// Problem is why one of the DaemonSets cannot be used, or "".
	Problem string
	// OperationID is that of the way back that waits for the new pods.
	OperationID string
}

// FollowRollouts gives the operator's request for the rollouts the outcome of those that it has led to.
func (l *Ledger) FollowRollouts(rollouts Rollouts) {
	asked := l.Last(asksForRollouts)
	made := l.Last(func(r model.Request) bool { return r.List == model.RolloutList })
	switch {
	case asked == nil || rollouts.AreUnknown:
	case made == nil && rollouts.Problem != "":
		l.Close(asked, ds.CodeFailed, ds.ReasonBadInput, rollouts.Problem)
	case made == nil:
		asked.OperationID = rollouts.OperationID
		l.Close(asked, ds.CodeSucceeded, "", "")
	case made.Outcome.Code == ds.CodeFailed:
		asked.OperationID = made.OperationID
		l.Close(asked, ds.CodeFailed, made.Outcome.Reason, made.Outcome.Message)
	}
}

type badAnnotation struct {
	rule.Condition
	value string
}

// ReadAnnotation takes a request from the Node, such as "reboot: new kernel". It is recorded first and removed from
// the Node afterwards, so it is used once whatever crashes. A retry waits while it might miss a NodeOperation that has failed here.
func (l *Ledger) ReadAnnotation(node model.Node, knowsOrders bool) {
	value, id := node.AnnotatedRequest(), fmt.Sprintf("%.64s", node.Annotations[model.RequestIDAnnotation])
	word, why, _ := strings.Cut(node.Annotations[model.RequestAnnotation], ":") // the rest may be a URL with a password
	kind := model.Kind(strings.ToLower(strings.TrimSpace(word)))
	if l.SaveErr != "" || kind == model.KindRetry && !knowsOrders {
		return
	}
	olderThanBoot := l.NodeUnread
	l.NodeUnread = false
	switch {
	case value == l.Annotation:
	case value == "":
		l.Annotation = ""
	case !kind.Traits().ByAnnotation:
		l.refuseAnnotation(node, word)
	case id != "" && l.Find(model.AnnotationSource+kind.Traits().SourceSuffix, id) != nil: // a restore of etcd has brought it back
		l.Annotation = value
	case olderThanBoot && kind.Traits().PowersOff():
		l.Annotation = value
		l.Events = append(l.Events, model.WarningEvent("RequestDropped", model.RequestAnnotation+": "+StaleShutdown))
	default:
		l.Annotation = value
		r := model.Request{ID: id, Origin: model.Origin{Source: model.AnnotationSource}, Kind: kind, Params: model.Params{Detail: strings.TrimSpace(why)}}
		if id != "" { // or the user may be that of an earlier request
			r.User = phrase.Clip(node.Annotations[model.UserAnnotation])
		}
		if refusal := l.Submit(r); refusal != nil {
			l.Events = append(l.Events, model.WarningEvent("RequestRefused", node.Annotations[model.RequestAnnotation]+": "+refusal.Error()))
		}
	}
}

func (l *Ledger) refuseAnnotation(node model.Node, word string) {
	var words []string
	for _, row := range model.Kinds() {
		if row.ByAnnotation {
			words = append(words, string(row.Kind))
		}
	}
	slices.Sort(words)
	remedy := "set it to one of " + strings.Join(words, ", ")
	message := fmt.Sprintf("%s asks for %.40q", model.RequestAnnotation, word)
	l.Warnings.Warn(rule.Node(node.Name), ds.ReasonBadInput, message, remedy)
	if l.Clock.Began(badAnnotation{value: node.AnnotatedRequest()}) {
		l.Events = append(l.Events, model.WarningEvent("RequestRefused", message+"; "+remedy).On(fmt.Sprint(rule.Hash(node.AnnotatedRequest()))))
	}
}
