package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The disk can lose the record or set it back, and so can the cluster its copy. Whichever is ahead counts, and the other is made equal to it.

// restored is the record that a decision starts from.
type restored struct {
	model.Record
	// fromCopy is set if the disk was behind. arrivals are then the commands that have come while the copy could not be read.
	fromCopy bool
	arrivals []model.Request
}

func restoreRecord(s Snapshot, now model.Time) restored {
	r := restored{Record: s.Record.Clone()}
	c, stored := s.Cluster, s.Cluster.Copy.Record
	if !ownsCopy(s, now) {
		return r
	}
	switch {
	case !c.Copy.Synced:
	case stored != nil && (r.Revision.Lineage == "" || r.Revision.Lineage == stored.Revision.Lineage && r.Revision.Copied < stored.Revision.Serial):
		r = restored{Record: stored.Clone(), fromCopy: true, arrivals: arrivalsBeside(s, *stored)}
	case r.Revision.Lineage == "":
		r.Revision.Lineage = s.BootID
		r.Update.Running = withoutAnyRecord(r.Update.Running, c.Lease.Turns[c.Self.Name], s.BootID)
	}
	if !r.KnowsHalts || r.fromCopy { // the Lease may have halts that neither knows of
		r.KnowsHalts = true
		for _, halt := range c.Lease.Halts {
			if halt.Node == c.Self.Name && !slices.ContainsFunc(r.Halts, func(h model.Hold) bool { return h.ID() == halt.ID() }) {
				r.Halts = append(r.Halts, halt)
			}
		}
	}
	return r
}

// ownsCopy reports whether what the cluster keeps under this node's name is known to be this host's.
func ownsCopy(s Snapshot, now model.Time) bool {
	c, stored := s.Cluster, s.Cluster.Copy.Record
	if identity, _ := rule.Identify(c, s.BootID, s.Record.EarlierBoots); identity == rule.NodeOwn {
		return true
	}
	if stored == nil || !c.SelfSynced {
		return false
	}
	// A new version may have lost the record and broken the kubelet too. The Node then still reports a boot that the copy knows.
	identity, _ := rule.Identify(c, s.BootID, append(slices.Clone(stored.EarlierBoots), stored.BootID))
	mayBeOnTrial := identity == rule.NodeOwn && update.MayRunUntried(stored.Update) && now.Up < justBooted
	return stored.Revision.Lineage == s.Record.Revision.Lineage || stored.BootID == s.BootID || mayBeOnTrial
}

func arrivalsBeside(s Snapshot, stored model.Record) (arrivals []model.Request) {
	for _, r := range s.Record.Requests {
		isKnown := slices.ContainsFunc(stored.Requests, func(known model.Request) bool { return known.Source == r.Source && known.ID == r.ID })
		// The copy may have forgotten a cancel that the backup still has.
		isLatest := s.Record.Revision.Lineage == "" || !slices.ContainsFunc(stored.Requests, func(known model.Request) bool { return known.At.After(r.At) })
		callsBack := r.Kind.Traits().CallsBack && r.Outcome.Code == ds.CodeSucceeded && isLatest
		asks := r.List == "" && r.IsOpen() && r.Source != model.ControllerUpdateSource
		if (asks || callsBack) && !isKnown && s.Record.BootID == s.BootID {
			arrivals = append(arrivals, r)
		}
	}
	return arrivals
}

// withoutAnyRecord does not take the running slot for a good one if the node's turn shows that it has gone down for an update.
func withoutAnyRecord(running model.Slot, turn model.Turn, bootID string) model.Slot {
	if turn.Held() && turn.Operation == ds.Update && turn.BootID != bootID {
		running.Verdict = model.SlotFailed
		running.Cause = "the agent has lost its record in an update, so this version has had no trial"
	}
	return running
}

// awaitsCopy reports whether nothing may go by the record yet. One that is on the disk is trusted if the copy cannot be read.
func awaitsCopy(record model.Record, c model.Cluster) bool {
	readFails := c.Copy.Err != "" || slices.ContainsFunc(c.Unsynced, func(u model.Unsynced) bool { return u.Err != "" })
	return record.Revision.Lineage == "" || !hasReadCopy(c) && !readFails
}

// hasReadCopy also needs the Node, which tells whose copy it is.
func hasReadCopy(c model.Cluster) bool { return c.Copy.Synced && c.SelfSynced }

// differInEssence leaves out what a copy can do without, since each change is a write to the cluster.
func differInEssence(a, b model.Record) bool {
	essence := func(r model.Record) model.Record {
		kept := model.Record{BootID: r.BootID, Ledger: r.Ledger, Update: r.Update}
		if r.Op != nil {
			kept.Op = &model.Operation{ID: r.Op.ID, Changes: r.Op.Changes, Outcome: r.Op.Outcome}
		}
		return kept
	}
	return !reflect.DeepEqual(essence(a), essence(b))
}

// isCopied reports whether the cluster has the record as it is in this decision so far.
func (m *machine) isCopied() bool {
	stored, own := m.cluster.Copy.Record, m.in.Record.Revision
	isCurrent := stored != nil && stored.Revision.Lineage == own.Lineage && stored.Revision.Serial == own.Serial
	return isCurrent && !differInEssence(m.in.Record, m.wholeRecord())
}

// copyFailure is closed while the copy cannot be read or written.
func (m *machine) copyFailure() rule.Verdict {
	v := rule.Open()
	if stored := m.cluster.Copy; stored.Err != "" {
		v.Wait(rule.About(ds.KindLease, stored.Ref), ds.ReasonReadFailed, "cannot read the record's copy: "+stored.Err, "give the agent the role of this release; zedkube doctor checks it")
	} else if !m.isCopied() {
		v.Add(rule.Failure(model.CopyRecord{}, m.lastAttempt(model.CopyRecord{})))
	}
	return v
}

// awaitCopy is open once a loss of the record would lose nothing, or if there is no cluster to keep a copy in.
func (m *machine) awaitCopy() rule.Verdict {
	if m.isCutOff() && m.identity != rule.NodeOwn || m.isCopied() {
		return rule.Open()
	}
	if v := m.copyFailure(); v.IsClosed() {
		return v
	}
	return rule.Working(rule.About(ds.KindLease, m.cluster.Copy.Ref), ds.ReasonActionRunning, "copying the record to the cluster")
}

// mayWriteSlot also waits for a copy that cannot be read, since the record may be behind it, or be lost before the slot's trial.
// It does not where the update may be the cure, or is to go ahead without the API.
func (m *machine) mayWriteSlot() rule.Verdict {
	maySkip := cmp.Or(m.ledger.Device.Items.SkipAfter, m.in.Items.SkipAfter) > 0
	if m.record.Revision.Copied > 0 && !hasReadCopy(m.in.Cluster) && m.update().Running.IsSound() && !maySkip {
		return m.whyUnreadable()
	}
	return m.awaitCopy()
}

// copyRecord returns the record to keep, and has it copied.
func (m *machine) copyRecord() model.Record {
	record := m.wholeRecord()
	if differInEssence(m.in.Record, record) {
		record.Revision.Serial++
	}
	if stored := m.cluster.Copy; m.identity == rule.NodeOwn && stored.Synced && !m.isCopied() {
		record.Revision.Copied = record.Revision.Serial
		m.common.Ensure(model.CopyRecord{Record: record, NodeUID: m.self().UID}, stored.ResourceVersion)
	}
	return record
}

// needsCopy reports whether only the record could undo the step.
func needsCopy(step model.Step, op *model.Operation) bool {
	switch action := step.Action.(type) {
	case model.DeleteVMI:
		return true
	case model.Scale:
		return action.To < action.From
	case model.RemovePod:
		return op != nil && slices.ContainsFunc(op.SavedPods, func(saved model.SavedPod) bool { return saved.UID == action.UID })
	}
	return false
}
