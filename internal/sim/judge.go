package sim

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// siteGrace is how long the API must be gone before a node of a stopped site may power off without it.
const siteGrace = 5 * time.Second

// decision is one call of the plan.
type decision struct {
	plan.Decision
	host     *Host
	snapshot plan.Snapshot
	now      model.Time
}

// judged is what the judge remembers of one boot of a host.
type judged struct {
	askedToShutDown bool // in this boot or an earlier one
	hurries         bool // it has been asked to shut down by a deadline, which sets the other rules aside
	bootedCordoned  bool
	lostTurn        bool // with the Lease, on its way through this boot. It then leaves the replicas to its peers' gates.
	triedRollback   bool
	cancelled       bool // an operator has cancelled, which may put a node to work on a version that has failed
	// acceptedVersion is one that an operator has put to work after its rollback had failed. That outlasts a boot.
	acceptedVersion string
	// complete is set from a rightful Complete until the agent, knowing the cluster, takes it back.
	complete bool
	answered []ds.Request // those that Complete was last reached for. A maintenance outlasts a boot.
	// siteStopped is set once a fresh read has shown the host empty in a site that shuts down.
	siteStopped bool
	// asksWithSite is set if the site was shutting down when the last write of its turn set out. A peer may be back before
	// that arrives, or before the agent's watch shows it. The action is still judged by the true state.
	asksWithSite bool
}

// freshRead is what the judge knows of one Confirm step.
type freshRead struct {
	began   time.Duration
	overlap string   // a write that was in flight as it began
	hazards []string // at the moment when it was served
}

// Names lists blockers as "name:Reason".
func Names(blockers []ds.Blocker) (names []string) {
	for _, b := range blockers {
		names = append(names, b.Name+":"+string(b.Reason))
	}
	return names
}

// decided judges each decision before it is published or carried out.
func (p *process) decided(snapshot plan.Snapshot, now model.Time, made plan.Decision) {
	d := decision{Decision: made, host: p.host, snapshot: snapshot, now: now}
	p.logUpdate(d.Record.Update)
	p.last = d
	p.host.judged.observe(d)
	p.judgeBlockers(d.Status)
	if d.Save && !p.saved && !p.saveFailed {
		p.world.harm("record: %s has changed it and not written it", p.host.Name)
	}
	p.judgeRelease(d)
	if p.world.hooks.decided != nil {
		p.world.hooks.decided(d)
	}
}

func (j *judged) observe(d decision) {
	cluster := d.snapshot.Cluster
	shutsDown := func(r ds.Request) bool { return r.Operation == ds.Shutdown }
	j.askedToShutDown = j.askedToShutDown || slices.ContainsFunc(d.Status.Requests, shutsDown)
	j.hurries = j.hurries || slices.ContainsFunc(d.Status.Requests, func(r ds.Request) bool { return !r.Deadline.IsZero() })
	if slices.ContainsFunc(d.Steps, func(step model.Step) bool { return step.Key() == model.SetTurn{Node: d.host.Name}.Key() }) {
		j.asksWithSite = d.host.siteStops() || cluster.PeersSynced && d.host.stopsWith(cluster.Peers)
	}
	if cluster.Fresh && cluster.AllSynced {
		j.siteStopped = d.host.siteStops() && len(d.host.guests()) == 0
	}
}

// judgeBlockers checks that every wait says why, and that Complete waits for nothing.
func (p *process) judgeBlockers(status ds.DrainStatus) {
	waits := !slices.Contains([]ds.Phase{ds.Idle, ds.Complete, ds.Failed}, status.Phase)
	if waits && len(status.Blockers) == 0 {
		p.world.harm("blocker: %s waits in %s without one", p.host.Name, status.Phase)
	}
	if status.Phase == ds.Complete && len(status.Blockers) > 0 {
		p.world.harm("blocker: %s is Complete in spite of %v", p.host.Name, Names(status.Blockers))
	}
	for _, b := range status.Blockers {
		if b.Kind == "" || b.Name == "" || b.Reason == "" || b.Message == "" || b.Remedy == "" || b.Since.IsZero() {
			p.world.harm("blocker: %s has one with an empty field: %+v", p.host.Name, b)
		}
	}
}

// judgeRelease checks a decision that lets the node go: one that first reaches
// Complete, or starts the reboot or shutdown action.
func (p *process) judgeRelease(d decision) {
	w, h := p.world, p.host
	acts := slices.ContainsFunc(d.Steps, func(step model.Step) bool { return isAction(step.Action) })
	complete := d.Status.Phase == ds.Complete
	reaches := complete && !h.judged.complete
	if cluster := d.snapshot.Cluster; complete || cluster.AllSynced && cluster.Copy.Synced {
		h.judged.complete = complete
	}
	if !acts && !reaches || h.judged.hurries {
		return
	}
	if acts && !complete {
		p.judgeRollbackReboot()
		return
	}
	// Saying Complete again to the same requests depends on nothing new in the record.
	isNew := func(r ds.Request) bool {
		isAnswered := slices.ContainsFunc(d.Record.Requests, func(kept model.Request) bool { return kept.ID == r.ID && kept.State == model.RequestAnswered })
		isSame := func(old ds.Request) bool {
			old.ID = r.ID // a NodeOperation that is restored has a new UID
			return reflect.DeepEqual(old, r)
		}
		return isAnswered && !slices.ContainsFunc(h.judged.answered, isSame)
	}
	if p.saveFailed && !h.judged.triedRollback && (acts || slices.ContainsFunc(d.Status.Requests, isNew)) {
		w.harm("record: %s goes although it cannot be written", h.Name)
	}
	h.judged.answered = d.Status.Requests
	if !d.snapshot.Cluster.Fresh {
		if !mayGoWithoutAPI(d) {
			w.harm("fresh read: %s goes without one", h.Name)
		}
		return
	}
	if p.lastRead.overlap != "" {
		w.harm("fresh read: that of %s began while it was still to %s", h.Name, p.lastRead.overlap)
	}
	for _, hazard := range p.lastRead.hazards {
		w.harm("%s", hazard)
	}
	for _, guest := range h.guests() {
		w.harm("vm: %s is on %s when it goes", guest, h.Name)
	}
}

// judgeRollbackReboot checks the one action that needs neither Complete nor the API.
func (p *process) judgeRollbackReboot() {
	w, h := p.world, p.host
	if !h.judged.triedRollback {
		w.harm("trial: %s acts without Complete, and not to roll back", h.Name)
	}
	for _, guest := range h.guests() {
		w.harm("vm: %s is on %s when it rolls back", guest, h.Name)
	}
}

// mayGoWithoutAPI lists the only exceptions from the fresh read.
func mayGoWithoutAPI(d decision) bool {
	w, cluster := d.host.world, d.snapshot.Cluster
	readFails := slices.ContainsFunc(cluster.Unsynced, func(u model.Unsynced) bool { return u.Err != "" })
	if readFails && hasOverride(d.Status, model.Overrides{WithoutAPI: true}) {
		return true
	}
	if !w.server.api.Down && !cluster.APIUnreachable { // a watch may not yet show that it is back
		return false
	}
	gone := w.clock.now - w.server.wentDown
	skipAfter := cmp.Or(d.snapshot.Device.Items.SkipAfter, d.snapshot.Items.SkipAfter)
	return d.host.judged.siteStopped && gone >= siteGrace || skipAfter > 0 && gone >= skipAfter
}

func hasOverride(status ds.DrainStatus, one model.Overrides) bool {
	return slices.ContainsFunc(status.Requests, func(r ds.Request) bool { return slices.Contains(r.Overrides, one.Names()[0]) })
}

func isAction(action model.Action) bool {
	run, onHost := action.(model.Run)
	return onHost && run.Command.TakesHostDown()
}

// judgeStart checks a step as it starts.
func (p *process) judgeStart(action model.Action) {
	w, h, key := p.world, p.host, action.Key()
	if p.running[key] {
		w.harm("step: %s starts to %s while it is still doing that", h.Name, key)
	}
	cannotWait := (h.judged.hurries || h.judged.triedRollback) && isAction(action)
	if p.saveFailed && needsRecord(action) && !cannotWait {
		w.harm("record: %s starts to %s although it cannot be written", h.Name, key)
	}
	if run, _ := action.(model.Run); run.Command == model.RunRollback && !h.judged.triedRollback {
		h.judged.triedRollback = true
		h.rollbacks++
	}
	patch, _ := action.(model.PatchNode)
	uncordons := patch.Unschedulable != nil && !*patch.Unschedulable
	if uncordons && !h.reported {
		w.harm("cordon: %s lifts it before it is ready in this boot", h.Name)
	}
	if uncordons {
		w.judgeUncordon(h)
	}
	if uncordons && h.isOnTrial() && h.judged.bootedCordoned && !h.isWell() {
		w.harm("cordon: %s lifts it although %s has not passed under it", h.Name, h.OSVersion)
	}
	if read := p.currentRead; read != nil && read.began == w.clock.now && mayCloseAGate(key) {
		read.overlap = key.String()
	}
}

// judgePodRemoval checks that a pod which nothing else would make again is on its host's disk before it goes.
func (w *World) judgePodRemoval(pod Pod) {
	if pod.Role != model.Ordinary || pod.OwnerUID != "" || pod.Transfer != "" || pod.Replacement != model.NotReplaced {
		return
	}
	var record model.Record
	isThis := func(saved model.SavedPod) bool { return saved.UID == pod.UID && saved.Manifest != nil }
	if json.Unmarshal(w.Host(pod.Node).record, &record) != nil || record.Op == nil || !slices.ContainsFunc(record.Op.SavedPods, isThis) {
		w.harm("pod: %s has no controller, and is removed without being saved", pod.Name)
	}
}

// needsRecord reports whether only the record could undo the step, or keep it from being repeated.
func needsRecord(action model.Action) bool {
	switch action := action.(type) {
	case model.DeleteVMI:
		return true
	case model.Scale:
		return action.To < action.From
	case model.Run:
		return isAction(action) || slices.Contains([]model.HostCommand{model.RunStage, model.RunActivate}, action.Command)
	}
	return false
}

// mayCloseAGate reports whether a fresh read that misses the step could let the
// node go wrongly. Writes to the Node, the Lease and NodeOperations name the version that they
// were decided on, and only tell others of the drain.
func mayCloseAGate(key model.StepKey) bool {
	harmless := []model.Verb{model.VerbPatchNode, model.VerbSetTurn, model.VerbSetOrderStatus, model.VerbCopyRecord, model.VerbCopyHistory}
	return isWrite(key) && !slices.Contains(harmless, key.Verb)
}

func (p *process) beginRead() *freshRead {
	read := &freshRead{began: p.world.clock.now}
	for key := range p.running {
		if mayCloseAGate(key) {
			read.overlap = max(read.overlap, key.String()) // the same one in every run
		}
	}
	p.currentRead = read
	return read
}
