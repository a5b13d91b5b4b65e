package zedkube

import (
	"context"
	"errors"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// standby answers in the agent's place while the record cannot be read. That
// record may hold a drain in progress or a reboot that has been carried out, so
// nothing is decided without it.
type standby struct {
	cause error
	since time.Time
}

// Submit refuses every command.
func (s standby) Submit(context.Context, model.Command) error { return errors.New(s.message()) }

// Ping succeeds, since a restart would not make the record readable.
func (s standby) Ping(ctx context.Context) error { return ctx.Err() }

func (s standby) message() string {
	return "nothing can be done until the record can be read: " + s.cause.Error()
}

func (s standby) decision(node string) plan.Decision {
	return plan.Decision{
		Status: ds.DrainStatus{
			Version:    ds.Version,
			Node:       node,
			Phase:      ds.Blocked,
			PhaseSince: s.since,
			Requests:   []ds.Request{},
			Blockers: []ds.Blocker{{
				Kind:    ds.KindFile,
				Name:    "stateDir",
				Reason:  ds.ReasonStateLost,
				Message: s.message(),
				Remedy:  "repair the disk or the file's permissions; or move record.json away, and make any pending request again",
				Needs:   ds.NeedsPerson,
				Since:   s.since,
			}},
		},
		// This replaces a Complete that the last run may have left. With no status
		// at all, EVE would reboot undrained; with this one it asks and waits.
		EVE: ds.NodeDrainStatus{Status: ds.StateNotRequested, RequestedBy: ds.RequestedByNone},
	}
}

// loadAgent makes the agent if the record can be read, and otherwise stands by.
// It fails only for what waiting cannot cure.
func (d *daemon) loadAgent() error {
	record, lost, err := d.state.loadRecord()
	switch {
	case errors.Is(err, host.ErrNewerRecord), errors.Is(err, host.ErrLocked):
		return err
	case err != nil:
		d.standBy(err)
	default:
		d.agent = d.newAgent(record, lost)
		d.front.set(d.agent)
	}
	return nil
}

func (d *daemon) standBy(cause error) {
	next := standby{cause: cause, since: time.Now().Round(0)}
	last, standing := d.front.get().(standby)
	if standing {
		next.since = last.since
	}
	if !standing || last.message() != next.message() {
		d.log.WithError(cause).Error("the record cannot be read; trying again until it can")
	}
	d.front.set(next)
	d.servers.publisher.Publish(next.decision(d.client.GivenName()))
}

// awaitAgent calls loadAgent until there is an agent, or ctx has ended.
func (d *daemon) awaitAgent(ctx context.Context) error {
	backoff := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Cap: 2 * time.Second, Steps: math.MaxInt}
	for d.agent == nil {
		d.scheduler.Wait(ctx, nil, backoff.Step())
		if ctx.Err() != nil {
			return nil
		}
		if err := d.loadAgent(); err != nil {
			return err
		}
	}
	return nil
}
