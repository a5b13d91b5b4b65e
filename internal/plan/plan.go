package plan

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	"github.com/zedkube/zedkube/internal/plan/update"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Snapshot is all that Decide knows. Decide does not change it.
type Snapshot struct {
	Config model.Config
	BootID string
	// ConfigWarnings are about the configuration file.
	ConfigWarnings []ds.Blocker
	// About has the parts of the report that follow from the agent's version and configuration.
	About model.Report
	// History has the operations from before this process, the newest first.
	History []model.Summary
	// Record and Memory are those of the previous Decision.
	Record   model.Record
	Memory   Memory
	Attempts model.Attempts
	SaveErr  string // why the record cannot be written
	LoadErr  string // why the record was set aside at the start

	Lists      map[string]model.RequestList
	Commands   []model.Request
	Device     model.Device
	Items      model.ConfigItems   // from EVE's own agents; the device config's win
	Forced     *ds.NodeDrainStatus // EVE's override file
	Problems   []model.Problem     // of inputs that make no requests
	Alerts     model.Alerts
	Inhibitors model.Inhibitors
	Cluster    model.Cluster
	// Members has the Nodes of each selector in Decision.WatchMembers that has been read.
	Members  map[string][]model.Node
	Download model.Download // the last that a FetchImage step has reported

	// isPreview asks for all that the gates find, even where an agent would stop looking.
	isPreview bool
}

// Decision is what to record, publish and do, in that order.
type Decision struct {
	Record model.Record
	Save   bool // Record has changed in a way that must reach the disk
	Memory Memory

	Status ds.DrainStatus
	EVE    ds.NodeDrainStatus
	// Report is nil while the Node is not known to be this host's. ReportIsDue is set until the Node has its phase.
	Report      *model.Report
	ReportIsDue bool
	// Refusals has, for each of Snapshot.Commands, why it is refused or nil.
	Refusals []error
	Forecast []model.Item
	Events   []model.Event
	Notices  []model.Notice
	Finished *model.Summary

	Steps []model.Step
	// WatchAll is set while the whole cluster is needed.
	WatchAll bool
	// PaceLease is set while the node is so far back in the queue that the Lease may lag by some seconds.
	PaceLease bool
	// WatchMembers has the label selectors of the Nodes that Snapshot.Members is needed for.
	WatchMembers []string
	// WatchAlerts is set while Snapshot.Alerts is needed.
	WatchAlerts bool
	// WatchInhibitors is set while Snapshot.Inhibitors is needed.
	WatchInhibitors bool
	// ForcedSpent is set when Snapshot.Forced has been used up, and must be forgotten.
	ForcedSpent bool
	// Resync is set when the watches seem to be behind, and everything must be read again.
	Resync bool
	// Confirm is the Version of the fresh read that is awaited.
	Confirm string
	// Download is the Version of the FetchImage step that is still of use. Any other is stopped.
	Download string
	// Wake is how soon to decide again. With 0 only a change calls for that.
	Wake time.Duration
}

// Memory is what one Decision hands to the next, beside the record. It is lost
// with the process: each wait then starts again, and the rest is learnt anew.
type Memory struct {
	timers    rule.Timers
	progress  rule.StallTracker
	os        update.Memory
	lastCheck lastCheck
	report    reportMemory
	// history takes the place of Snapshot.History once an operation has ended.
	history []model.Summary
	// waitedFor is the main blocker of the last decision.
	waitedFor      string
	ordersRead     bool // by this process
	stuck          bool // the last check of the gates has found that the drain is likely to stall
	stoppedInHurry bool // the node was empty when the cluster could last be read
	// firstSeen is when each blocker and warning in the status appeared.
	firstSeen map[findingKey]time.Time
	// damagedMarks has the warnings from the last time that the whole cluster was read.
	damagedMarks rule.Verdict
}

// Decide returns what follows from the snapshot at that time.
func Decide(s Snapshot, now model.Time) Decision {
	start := restoreRecord(s, now)
	m := newMachine(s, start.Record, now)
	m.noticeBoot(start.fromCopy)
	if start.fromCopy { // as after a restart, Complete takes a fresh read again
		m.fire(unreadable, activity{})
	}
	dateReboots(m.record.Reboots, now)
	m.readCluster()
	m.acceptRequests(start.arrivals)
	m.followVMs()
	current := m.run()
	m.noteVMs()
	return m.decision(current)
}

// Commit is Decide with the record written ahead. If that fails, the Decision
// is one that knows it, and so starts nothing that a crash could strand.
func Commit(s Snapshot, now model.Time, save func(model.Record) error) (d Decision, saveErr string) {
	diskIsBehind := s.SaveErr != ""
	s.SaveErr = ""
	d = Decide(s, now)
	if !d.Save && !diskIsBehind {
		return d, ""
	}
	if err := save(d.Record); err != nil {
		s.SaveErr = err.Error()
		return Decide(s, now), s.SaveErr
	}
	return d, ""
}
