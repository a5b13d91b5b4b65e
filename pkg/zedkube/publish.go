package zedkube

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/host/history"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/pubsub"
)

// progressEvery bounds how often the status is written for progress alone.
const progressEvery = 100 * time.Millisecond

// board holds the last status for other goroutines.
type board struct {
	mu     sync.Mutex
	status ds.DrainStatus
	newer  chan struct{}
}

func (b *board) get() (ds.DrainStatus, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status, b.newer
}

func (b *board) set(status ds.DrainStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newer != nil {
		close(b.newer)
	}
	b.status, b.newer = status, make(chan struct{})
}

// told is what has been said already.
type told struct {
	at       time.Time
	held     bool // a newer status waits for progressEvery
	troubles map[trouble]bool
	failure  string // of the last write
}

type trouble struct {
	kind            ds.Kind
	namespace, name string
	reason          ds.Reason
	cause           string
}

// pending says when to publish a status that has been held back.
func (o *outlets) pending() time.Duration {
	if !o.told.held {
		return 0
	}
	return max(time.Millisecond, progressEvery-time.Since(o.told.at))
}

// publish tells everyone of a decision. DrainStatus goes first, so that whoever
// reacts to EVE's status finds the details.
func (o *outlets) publish(d plan.Decision, connected bool) {
	o.connected.Store(connected)
	last, _ := o.board.get()
	urgent := d.Status.Phase != last.Phase || d.Save || len(d.Refusals) > 0
	o.told.held = !urgent && time.Since(o.told.at) < progressEvery
	var err error
	if !o.told.held {
		// Publishing an equal value writes nothing, but restores a file that someone has deleted.
		err = o.publishStatus(d.Status, urgent)
		if !reflect.DeepEqual(d.Status, last) {
			o.told.at = time.Now()
			o.board.set(d.Status)
			o.metrics.Observe(d.Status)
			o.logChanges(last, d.Status)
		}
	}
	if d.EVE.Status != ds.StateUnknown || d.EVE.RequestedBy != ds.RequestedByNone {
		err = errors.Join(err, o.eveStatus.Publish(ds.Key, d.EVE))
	}
	if err != nil && err.Error() != o.told.failure {
		o.told.failure = err.Error()
		o.log.WithError(err).Error("the status cannot be published")
	}

	for _, event := range d.Events {
		o.tell(d.Status.Node, event)
	}
	if d.Finished != nil {
		o.metrics.Finished(*d.Finished)
		if err := history.Append(o.stateDir, *d.Finished); err != nil {
			o.log.WithError(err).Warn("the history cannot be written")
		}
	}
}

// publishStatus writes every blocker to the file. A status too large for the
// socket goes there with fewer blockers when its phase changes.
func (o *outlets) publishStatus(status ds.DrainStatus, urgent bool) error {
	err := o.drainStatus.Publish(ds.Key, status)
	if !errors.Is(err, pubsub.ErrTooLarge) {
		return err
	}
	for short := status; urgent && len(short.Blockers)+len(short.Warnings) > 0; {
		short.Blockers, short.Warnings = short.Blockers[:len(short.Blockers)/2], short.Warnings[:len(short.Warnings)/2]
		if data, _ := json.Marshal(short); len(data) <= pubsub.MaxValueSize {
			_ = o.drainStatus.Publish(ds.Key, short) // the next line reports what matters
			return o.publishStatus(status, false)
		}
	}
	return nil
}

func (o *outlets) logChanges(last, status ds.DrainStatus) {
	if status.Phase != last.Phase {
		o.log.WithFields(logrus.Fields{"phase": status.Phase, "operation": status.Operation}).Info("phase")
		o.systemd.Status(string(status.Phase))
	}
	troubles := map[trouble]bool{}
	note := func(b ds.Blocker, level logrus.Level, cause string) {
		key := trouble{b.Kind, b.Namespace, b.Name, b.Reason, cause}
		if troubles[key] = true; o.told.troubles[key] {
			return
		}
		name := model.Ref{Namespace: b.Namespace, Name: b.Name}.String()
		o.log.WithFields(logrus.Fields{"kind": b.Kind, "name": name, "reason": b.Reason}).Log(level, b.Message)
	}
	for _, b := range status.Blockers {
		if b.Needs != ds.NeedsWork {
			note(b, logrus.InfoLevel, "")
		}
	}
	for _, w := range status.Warnings {
		if w.Reason == ds.ReasonBadInput { // each new cause is news
			note(w, logrus.WarnLevel, w.Message)
		} else {
			note(w, logrus.WarnLevel, "")
		}
	}
	o.told.troubles = troubles
}

func (o *outlets) tell(node string, event model.Event) {
	level := logrus.InfoLevel
	if event.Warning {
		level = logrus.WarnLevel
	}
	o.log.WithFields(logrus.Fields{"event": event.Reason, "kind": event.Kind, "name": event.String()}).Log(level, event.Message)
	o.recordEvent(event)
	if event.Kind == ds.KindNode {
		o.notifier.Send(fmt.Sprintf("%s: %s", node, event.Reason), node+": "+event.Message)
	}
}
