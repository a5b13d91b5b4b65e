package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// promise is what the mixed storm judges, beside all that the world always does.
type promise string

const (
	doesNoHarm      promise = "harm"
	actsOnce        promise = "one request is one boot"
	staysOn         promise = "a boot ends a shutdown"
	haltsFailures   promise = "a failed version is halted"
	meetsDeadline   promise = "a deadline is met"
	tellsTheTruth   promise = "the status is true"
	keepsRetirement promise = "a retired node stays out"
	endsOnGood      promise = "a good version runs"
	startsVMs       promise = "every VM runs"
	leavesNothing   promise = "nothing is left"
)

type finding struct {
	rule promise
	text string
}

// mixedJudge is what the judge remembers.
type mixedJudge struct {
	findings []finding
	// acted has the boots in which a host has started the action for a request.
	acted   map[hostRequest][]string
	retries map[hostRequest]int
	halts   []*knownHalt
	retired map[*Host]bool
	// excused are the hosts whose cordon someone else has changed.
	excused map[*Host]bool
}

type hostRequest struct {
	host *Host
	name string
}

// knownHalt is one for a release that has been on the Lease. Only a person, or its node's controller, may lift it.
type knownHalt struct {
	model.Hold
	since     time.Duration
	retriedOn []string
}

func newMixedJudge() mixedJudge {
	return mixedJudge{acted: map[hostRequest][]string{}, retries: map[hostRequest]int{}, retired: map[*Host]bool{}, excused: map[*Host]bool{}}
}

// noteRetry allows one more boot for each request that has failed on the host.
func (m *mixedStorm) noteRetry(h *Host) {
	record := h.process.last.Record
	if h.process.last.host == nil && h.record != nil { // the agent has only just started
		record, _ = format.Decode(h.record) // StartAgent has judged that
	}
	for _, r := range record.Requests {
		if r.Outcome.Code == ds.CodeFailed {
			m.watch.retries[m.keyOf(h, r)]++
		}
	}
	for _, halt := range m.watch.halts {
		halt.retriedOn = append(halt.retriedOn, h.Name)
	}
}

// excuseCordon follows a change of the cordon that is not the agent's.
func (j *mixedJudge) excuseCordon(h *Host) {
	delete(j.retired, h)
	j.excused[h] = true
}

// placedOrder is an order through all its restores.
type placedOrder struct {
	model.Order
	uids     []string
	hasEnded bool
	// spent are those of the uids that it has been given after its end.
	spent []string
	// By node: its boots when the order was placed, whether it has run the release confirmed since, and the states that its entry has had.
	boots  map[string]int
	hasRun map[string]bool
	states map[string][]model.OrderState
}

func (m *mixedStorm) newPlacedOrder(order model.Order) *placedOrder {
	placed := &placedOrder{Order: order, uids: []string{order.UID}, boots: map[string]int{}, hasRun: map[string]bool{}, states: map[string][]model.OrderState{}}
	for _, h := range m.Hosts {
		placed.boots[h.Name] = h.boots
	}
	return placed
}

// placedAs returns the order that has had that UID, or nil.
func (m *mixedStorm) placedAs(uid string) *placedOrder {
	for _, placed := range m.orders {
		if slices.Contains(placed.uids, uid) {
			return placed
		}
	}
	return nil
}

func (m *mixedStorm) find(rule promise, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	m.logf("BROKEN %s: %s", rule, text)
	m.watch.findings = append(m.watch.findings, finding{rule, fmt.Sprintf("at %s: %s", m.clock.now, text)})
}

func (m *mixedStorm) judgeDecision(d decision) {
	if update.IsActivated(d.Record.Update) && d.snapshot.Record.Update.State == model.UpdateStaged {
		m.judgeActivation(d.host, d.Record.Update.Wanted)
	}
	if d.snapshot.Record.Update.State == model.UpdateConfirming && d.Record.Update.Running.Verdict == model.SlotGood {
		m.notePass(d.host)
	}
	for _, step := range d.Steps {
		if !isAction(step.Action) || d.Status.Phase != ds.Complete {
			continue
		}
		run := step.Action.(model.Run)
		for _, r := range d.Record.Requests {
			if r.AsksForDrain() && r.Kind.Traits().Operation == run.Operation && r.List != model.RollbackList {
				m.judgeAction(d, r)
			}
		}
	}
}

// notePass lifts the halts of a node that has passed the trial of what its controller wants.
func (m *mixedStorm) notePass(h *Host) {
	for _, halt := range m.watch.halts {
		if halt.Node == h.Name && h.Inputs.Device.OSVersion == h.OSVersion {
			halt.retriedOn = append(halt.retriedOn, h.Name)
		}
	}
}

// keyOf is the same for an order through all its restores.
func (m *mixedStorm) keyOf(h *Host, r model.Request) hostRequest {
	if placed := m.placedAs(r.ID); placed != nil {
		return hostRequest{h, placed.Name}
	}
	return hostRequest{h, r.Source + " " + r.ID}
}

func (m *mixedStorm) judgeAction(d decision, r model.Request) {
	h, placed, key := d.host, m.placedAs(r.ID), m.keyOf(d.host, r)
	boots := slices.Compact(append(m.watch.acted[key], h.BootID))
	m.watch.acted[key] = boots
	if len(boots) > 1+m.watch.retries[key]+min(1, r.Retry.Excused) {
		m.find(actsOnce, "%s acts for the %s %s in %v", h.Name, r.Kind, key.name, boots)
	}
	if placed != nil && slices.Contains(placed.spent, r.ID) && m.watch.retries[key] == 0 {
		m.find(actsOnce, "%s acts for the %s %s, which had ended before it was made again", h.Name, r.Kind, key.name)
	}
	mainsStillOut := r.Kind == model.KindUrgentShutdown && d.Record.OwnReboot
	if placed != nil && r.Kind.Traits().Operation == ds.Shutdown && h.boots > placed.boots[h.Name] && !mainsStillOut {
		m.find(staysOn, "%s powers off for the %s %s, which is older than its boot", h.Name, r.Kind, placed.Name)
	}
}

// longestSilence is how long a watch may be behind in a storm.
const longestSilence = 25 * time.Second

func (m *mixedStorm) judgeActivation(h *Host, release model.Release) {
	for _, halt := range m.watch.halts {
		isLifted := slices.Contains(halt.retriedOn, halt.Node) || slices.Contains(halt.retriedOn, h.Name)
		if halt.Release == release && m.isBad(release) && !isLifted && m.clock.now > halt.since+longestSilence {
			m.find(haltsFailures, "%s activates %v, which has failed on %s", h.Name, release, halt.Node)
		}
	}
}

// expectPowerOff returns the check of those hosts that have a deadline now.
func (m *mixedStorm) expectPowerOff() (judge func()) {
	boots := map[*Host]int{}
	for _, h := range m.Hosts {
		if h.powered && slices.ContainsFunc(h.Seen.Status.Requests, func(r ds.Request) bool { return !r.Deadline.IsZero() }) {
			boots[h] = h.boots
		}
	}
	return func() {
		for _, h := range m.Hosts {
			if before, isAsked := boots[h]; isAsked && h.powered && h.boots == before {
				m.find(meetsDeadline, "%s is still on", h.Name)
			}
		}
	}
}

// judgeSite runs in every tick.
func (m *mixedStorm) judgeSite() {
	for _, harm := range m.Harms {
		m.logf("HARM %s", harm)
		m.watch.findings = append(m.watch.findings, finding{doesNoHarm, harm})
	}
	m.Harms = nil
	for _, halt := range m.Lease.Halts {
		if !slices.ContainsFunc(m.watch.halts, func(known *knownHalt) bool { return known.ID() == halt.ID() }) {
			m.watch.halts = append(m.watch.halts, &knownHalt{Hold: halt, since: m.clock.now})
		}
	}
	for _, h := range m.Hosts {
		for _, placed := range m.orders {
			if placed.Request.Release() == h.running() && !h.Unconfirmed {
				placed.hasRun[h.Name] = true
			}
		}
		if m.watch.retired[h] && !m.Node(h.Name).Unschedulable {
			m.find(keepsRetirement, "%s is uncordoned", h.Name)
			delete(m.watch.retired, h)
		}
	}
	for _, order := range m.Orders {
		placed := m.placedAs(order.UID)
		placed.hasEnded = placed.hasEnded || order.Status.State.Ended()
		for _, entry := range order.Status.Entries {
			m.judgeEntry(placed, entry)
		}
	}
}

func (m *mixedStorm) judgeEntry(placed *placedOrder, entry model.OrderEntry) {
	h, r := m.Host(entry.Node), placed.Request
	before := placed.states[h.Name]
	if len(before) > 0 && before[len(before)-1] == entry.State {
		return
	}
	placed.states[h.Name] = append(before, entry.State)
	m.logf("%s is %s on %s: %s", placed.Name, entry.State, h.Name, entry.Message)
	succeeds := entry.State == model.OrderSucceeded
	switch {
	case slices.Contains(before, entry.State): // a restore brings back what was true once
	case succeeds && r.Kind == model.KindReboot && h.boots == placed.boots[h.Name]:
		m.find(tellsTheTruth, "the reboot %s has succeeded on %s, which has not booted", placed.Name, h.Name)
	case succeeds && r.Kind == model.KindUpdate && (!placed.hasRun[h.Name] || m.isBad(r.Release())):
		m.find(tellsTheTruth, "the update %s has succeeded on %s, where %v has not passed", placed.Name, h.Name, r.Release())
	case (entry.State == model.OrderDrained || succeeds && r.Kind == model.KindRetirement) && len(h.guests()) > 0:
		m.find(tellsTheTruth, "the %s %s is %s on %s, which has a VM", r.Kind, placed.Name, entry.State, h.Name)
	case succeeds && r.Kind == model.KindRetirement:
		m.watch.retired[h] = true
	}
}

// leftOver lists what keeps the site from being at rest. A node that is retired, or whose replicas are evicted, may stay cordoned.
func (m *mixedStorm) leftOver() (left []string) {
	for _, h := range m.Hosts {
		storage, isCordoned := m.Longhorn.Nodes[h.Name], m.Node(h.Name).Unschedulable
		m.cordoned[h.Name] = (storage.EvictionRequested || m.watch.retired[h]) && isCordoned
		if (storage.EvictionRequested || !storage.AllowScheduling) && !isCordoned && !m.watch.excused[h] {
			left = append(left, h.Name+" is at work, and takes no replicas")
		}
	}
	for _, order := range m.Orders {
		if isOpen(order) {
			left = append(left, fmt.Sprintf("the %s %s stays %s: %s", order.Request.Kind, order.Name, order.Status.State, order.Status.Message))
		}
	}
	return append(left, m.unrest()...)
}

func (m *mixedStorm) judgeEnd() {
	for _, left := range m.leftOver() {
		m.find(leavesNothing, "%s", left)
	}
	for _, h := range m.Hosts {
		status := h.Seen.Status
		warnsOfBoot := slices.ContainsFunc(status.Warnings, func(b ds.Blocker) bool { return b.Reason == ds.ReasonStillActivated })
		switch {
		case m.isBad(h.running()):
			m.find(endsOnGood, "%s ends on the bad one", h.Name)
		case h.Unconfirmed:
			m.find(endsOnGood, "%s ends on %v unconfirmed", h.Name, h.running())
		case status.OS != nil && status.OS.Running != h.OSVersion:
			m.find(tellsTheTruth, "%s says that it runs %s, and runs %s", h.Name, status.OS.Running, h.OSVersion)
		case h.BootsOther && m.Config.Commands[model.RunDeactivate] && !warnsOfBoot:
			m.find(tellsTheTruth, "the next boot of %s starts %s, and nothing says so", h.Name, h.OtherVersion)
		}
	}
	for _, vm := range m.KubeVirt.VMs {
		mayBeOff := m.strategies[vm.Name] != model.RunAlways && slices.Contains(m.virt.killed, vm.Name) // KubeVirt leaves it off after a power cut
		if m.nodeOf(vm.Name) == "" && !mayBeOff {
			m.find(startsVMs, "%s is off", vm.Name)
		}
	}
}
