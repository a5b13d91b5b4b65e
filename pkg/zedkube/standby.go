package zedkube

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/model/format"
	"github.com/zedkube/zedkube/internal/plan/hold"
	"github.com/zedkube/zedkube/internal/report"
	"github.com/zedkube/zedkube/internal/report/notify"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// recordPatience is how long the agent waits for a record that cannot be read. It then goes
// by the marks in the cluster, as with a damaged one, or the node would stay out and its VMs off.
const recordPatience = time.Minute

// standby answers in the agent's place while it lacks its record, or a part of the configuration that
// the way back needs. The record may hold a drain in progress or a version on trial, so nothing is decided.
type standby struct {
	blocker ds.Blocker
	// hurry takes a token when a shutdown with a deadline is asked for. It is nil if none could be carried out.
	hurry chan<- struct{}
}

// Submit refuses every command. One with a deadline has the agent start, and is sent again.
func (s standby) Submit(_ context.Context, command model.Request) error {
	if command.Deadline > 0 {
		select {
		case s.hurry <- struct{}{}:
		default:
		}
	}
	return errors.New(s.blocker.Message)
}

// Ping succeeds, since a restart would cure nothing.
func (s standby) Ping(ctx context.Context) error { return ctx.Err() }

func (s standby) news(node string) report.News {
	return report.News{
		Status: ds.DrainStatus{
			Version: ds.Version, Node: node, Phase: ds.Blocked, PhaseSince: s.blocker.Since, Requests: []ds.Request{}, Blockers: []ds.Blocker{s.blocker},
		},
		// This replaces a Complete that the last run may have left. With no status
		// at all, EVE would reboot undrained; with this one it asks and waits.
		EVE: ds.NodeDrainStatus{Status: ds.StateNotRequested, RequestedBy: ds.RequestedByNone},
	}
}

// loadAgent makes the agent if it can, and otherwise stands by. It fails only if another agent has the state folder.
func (d *daemon) loadAgent() error {
	if doubts := d.WayBackDoubts(); len(doubts) > 0 {
		blocker := hold.BadConfig(d.File.Describe(d.Mistake)).Blockers()[0]
		blocker.Remedy = "correct the file, which is read again by itself; with no last good one, and these keys in doubt, the node is left as it is: " + strings.Join(doubts, ", ")
		d.standBy(blocker)
		return nil
	}
	record, lost, err := d.state.loadRecord()
	switch {
	case errors.Is(err, host.ErrLocked):
		return err
	case err != nil:
		d.standBy(ds.Blocker{
			Kind: ds.KindFile, Name: "stateDir", Reason: ds.ReasonStateLost, Needs: ds.NeedsPerson,
			Message: "nothing can be done until the record can be read: " + err.Error(),
			Remedy:  "repair the disk or the file's permissions; or move that file away, and make any pending request again",
		})
	default:
		d.setAgent(record, lost, host.NewStore(d.Config.StateDir))
	}
	return nil
}

func (d *daemon) standBy(blocker ds.Blocker) {
	next := standby{blocker: blocker}
	next.blocker.Since = time.Now().Round(0)
	if d.KnowsNode() {
		next.hurry = d.hurry
	}
	last, standing := d.front.get().(standby)
	if standing {
		next.blocker.Since = last.blocker.Since
	}
	if blocker.Reason == ds.ReasonStateLost && last.blocker.Message != blocker.Message {
		d.log.WithField("error", blocker.Message).Error("the record cannot be read; trying again until it can")
	}
	d.front.set(next)
	d.servers.publisher.Publish(next.news(d.client.GivenName()))
}

// awaitAgent returns when there is an agent, when ctx has ended, or with errStartAgain.
func (d *daemon) awaitAgent(ctx context.Context) error {
	for d.agent == nil {
		waiting := d.front.get().(standby).blocker
		select {
		case <-ctx.Done():
			return nil
		case <-d.hurry:
			d.goWithoutRecord(waiting)
			return nil
		case <-time.After(retryInterval):
		}
		if d.startHasChanged() {
			return errStartAgain
		}
		if err := d.loadAgent(); err != nil {
			return err
		}
		if d.agent == nil && waiting.Reason == ds.ReasonStateLost && time.Since(waiting.Since) >= recordPatience {
			d.goWithoutRecord(waiting)
		}
	}
	return nil
}

// startHasChanged reports whether the file has been corrected or has another mistake by now, or the boot ID has come.
func (d *daemon) startHasChanged() bool {
	if _, err := host.BootID(d.Config.BootIDFile); err == nil && d.bootID == "" {
		return true
	}
	next := config.Choose(d.options.ConfigFile, notify.Check)
	return textOf(next.Mistake) != textOf(d.Mistake)
}

// goWithoutRecord makes an agent that leaves the record alone. It can keep a deadline and undo its marks, and starts nothing else.
func (d *daemon) goWithoutRecord(cause ds.Blocker) {
	d.log.Warn("going on without the record")
	d.lacksRecord = true
	d.setAgent(model.Record{}, "", refusingStore{errors.New("it is left as it is: " + cause.Message)})
}

type refusingStore struct{ cause error }

func (s refusingStore) Save(model.Record) error { return s.cause }

// awaitRecord returns errStartAgain once an agent could start on the record, unless a shutdown is under way that only this one knows.
func (d *daemon) awaitRecord(ctx context.Context) error {
	for {
		host.Sleep(ctx, retryInterval)
		if ctx.Err() != nil {
			return nil
		}
		if status, _ := d.front.Status(); status.Operation == ds.Shutdown && status.Phase != ds.Blocked {
			continue
		}
		_, err := host.LoadRecord(d.Config.StateDir)
		isReadable := err == nil || errors.Is(err, format.ErrDamaged)
		if isReadable && len(config.Choose(d.options.ConfigFile, notify.Check).WayBackDoubts()) == 0 {
			return errStartAgain
		}
	}
}

// stateFolder is stateDir at the agent's start.
type stateFolder struct {
	dir     string
	log     logrus.FieldLogger
	release func() // nil while the lock is not held
	warned  bool   // that the lock cannot be taken
}

// lock fails only if another agent has the folder. A folder that cannot be locked
// for any other reason cannot take the record either, which blocks and is
// reported. The sockets in runDir still keep a second agent out.
func (s *stateFolder) lock() error {
	if s.release != nil {
		return nil
	}
	release, err := host.Lock(s.dir)
	if errors.Is(err, host.ErrLocked) {
		return err
	}
	if err != nil && !s.warned {
		s.warned = true
		s.log.WithError(err).Warn("the state folder cannot be used")
	}
	s.release = release
	return nil
}

func (s *stateFolder) unlock() {
	if s.release != nil {
		s.release()
	}
}

// loadRecord starts afresh from a damaged record, because the marks in the
// cluster are enough to clean up, and nobody is there to repair it. lost then
// says what was wrong with it. After an error the record is untouched.
func (s *stateFolder) loadRecord() (record model.Record, lost string, err error) {
	if err := s.lock(); err != nil {
		return model.Record{}, "", err
	}
	record, err = host.LoadRecord(s.dir)
	if !errors.Is(err, format.ErrDamaged) {
		return record, "", err
	}
	if err := host.SetRecordAside(s.dir); err != nil {
		s.log.WithError(err).Warn("the damaged record cannot be set aside")
	}
	return model.Record{}, err.Error(), nil
}
