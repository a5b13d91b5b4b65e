package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/order"
	"github.com/zedkube/zedkube/internal/plan/request"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// acceptRequests brings the record's requests in line with every source.
func (m *machine) acceptRequests() {
	m.intake = request.Intake{Record: m.record, Config: m.in.Config, Clock: m.clock(agentTimers), SaveErr: m.in.SaveErr, Irrevocable: m.irrevocable()}
	m.intake.OrderUpdate = m.orderUpdate
	m.intake.ActionOverdue = m.actionIsOverdue()
	m.intake.Retry = m.retry
	m.intake.Activated = m.activatedForGood()
	m.resumeMaintenance()
	accepted := m.intake.ReadDevice(m.in.Device)
	if accepted && !m.irrevocable() {
		update.Follow(&m.record.Update, m.in.Device, m.in.Config)
	}

	// A fresh read may be ahead of the watch, which would then show the annotation a second time.
	if m.identity == rule.NodeOwn && !m.cluster.Fresh && !m.retryAwaitsOrders() {
		m.intake.ReadAnnotation(m.self())
	}
	for _, command := range m.in.Commands {
		m.refusals = append(m.refusals, m.intake.Submit(command))
	}
	if m.intake.Cancelled {
		m.cancelBeyondRequests()
	}

	orders := m.takeUpOrders()
	m.heedHalts()
	m.advanceUpdate()
	watched, warnings := m.updater(m.common).ScreenSentinels(m.in.Lists, m.knownHalts())
	m.warnings.Add(warnings)

	lists := map[string]model.RequestList{
		order.List:           orders,
		request.UpdateList:   update.Requests(m.record.Update),
		request.RollbackList: update.RollbackRequests(m.record.Trial),
		request.RolloutList:  m.rolloutRequests(),
	}
	maps.Copy(lists, watched)
	m.intake.Sync(lists)
	m.intake.WarnOf(m.in.Problems...)
	m.handMaintenanceToOrder()
}

func (m *machine) rolloutRequests() model.RequestList {
	if m.identity != rule.NodeOwn {
		return model.RequestList{Pending: true}
	}
	list, warnings := rolloutRequests(m.in.Config, m.cluster, m.record.RolloutAsked)
	m.warnings.Add(warnings)
	if len(list.Requests) == 0 {
		m.record.RolloutAsked = false
	}
	return list
}

// cancelBeyondRequests is the rest of an operator's cancel. It gives up on an update,
// a failing afterBoot hook and a driver that is awaited, and clears the warnings of damaged marks.
func (m *machine) cancelBeyondRequests() {
	wasStrandedOut := update.IsStrandedOut(m.record.Trial)
	update.Cancel(m.record)
	m.updater(m.common).CancelTrial()
	m.memory.damagedMarks = rule.Open()
	op := m.record.Op
	if op == nil {
		return
	}
	if len(op.Drivers) > 0 && op.Outcome != "" {
		m.setOutcome(model.Withdrawn, "")
	}
	op.Drivers = nil
	if m.afterBootFails() && !update.IsRollingBack(m.record.Trial) { // the previous version has the hook run again
		m.giveUpOnAfterBoot()
	} else if wasStrandedOut { // it goes to work as it is, also if the hook has not run since a boot
		op.Hooks = append(op.Hooks, model.RunAfterBoot)
	}
}

// giveUpOnAfterBoot lets the node go back to work, but not the operation pass for a success.
func (m *machine) giveUpOnAfterBoot() {
	op := m.record.Op
	op.Hooks = append(op.Hooks, model.RunAfterBoot)
	if op.Outcome == "" {
		return
	}
	m.setOutcome(model.Failed, "the afterBoot hook has failed, and was given up on: "+m.lastAttempt(model.Run{Command: model.RunAfterBoot}).Err)
}

// mergeRequests makes the operation serve the requests as they are now. One that
// has an outcome serves none: they wait for the next.
func (m *machine) mergeRequests() {
	op := m.record.Op
	if op == nil || op.Outcome != "" || len(m.record.Requests) == 0 {
		return
	}
	for _, r := range m.record.Requests {
		m.noteAsked(request.Published(r))
	}
	if m.isIn(model.Acting, model.Acted) {
		return
	}
	op.Kind = m.requests().Operation()
	if m.powerCommand() == "" {
		return
	}
	if op.InMaintenance && m.intake.Arrived { // each action in a maintenance has the hook run before it
		op.Hooks = slices.DeleteFunc(op.Hooks, func(hook model.HostCommand) bool { return hook == model.RunBeforeAction })
	}
	// A request whose action is still to run waits again, also if Complete has been
	// published for it while another outranked it.
	for i, r := range m.record.Requests {
		if r.Operation == op.Kind {
			m.record.Requests[i].Answered = false
		}
	}
}

func (m *machine) noteAsked(r ds.Request) {
	op := m.record.Op
	same := func(other ds.Request) bool {
		return other.Source == r.Source && other.Operation == r.Operation && slices.Equal(other.Overrides, r.Overrides)
	}
	if slices.ContainsFunc(op.Asked, same) {
		return
	}
	op.Asked = append(op.Asked, r)
	m.retryNow()
	if len(r.Overrides) > 0 {
		m.common.Announce(model.WarningEvent("Overridden", fmt.Sprintf("%s (%s) allows: %s", r.Source, r.Detail, strings.Join(r.Overrides, ", "))))
	}
}

// purpose says to people what the operation is for.
func (m *machine) purpose() string {
	op := m.record.Op
	var sources []string
	for _, r := range op.Asked {
		if !slices.Contains(sources, r.Source) {
			sources = append(sources, r.Source)
		}
	}
	what := string(op.Kind)
	if purpose := m.requests().Purpose(); purpose != "" && op.Kind == ds.Drain {
		what = string(purpose)
	}
	if len(sources) == 0 {
		return what
	}
	return fmt.Sprintf("%s, asked by %s", what, strings.Join(sources, " and "))
}
