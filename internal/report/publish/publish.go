// Package publish makes each decision known: on the pubsub topics, to the control
// socket's clients, and in the log, the metrics, Events, notifications and the history.
package publish

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	"github.com/zedkube/zedkube/internal/report/metrics"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// progressInterval bounds how often the status is published for progress alone.
const progressInterval = 100 * time.Millisecond

// Options say where a Publisher sends things. All are required.
type Options struct {
	RunDir   string
	StateDir string
	Log      logrus.FieldLogger
	Metrics  *metrics.Metrics

	// None of these may block.
	RecordEvent      func(model.Event)
	Notify           func(title, body string)
	SetSystemdStatus func(text string)
}

// Publisher publishes decisions. Calls of Publish must not overlap. The other
// methods are safe for concurrent use.
type Publisher struct {
	options     Options
	topics      *topics
	latest      *latestStatus
	blockerLog  blockerLog
	lingering   lingering
	publishedAt time.Time // of the last status; zero before the first
}

// New claims the topics' sockets. It fails if another agent has them.
func New(options Options) (*Publisher, error) {
	topics, err := openTopics(options.RunDir, options.Log)
	if err != nil {
		return nil, err
	}
	return &Publisher{
		options:    options,
		topics:     topics,
		latest:     newLatestStatus(ds.DrainStatus{Version: ds.Version, Phase: ds.Checking}),
		blockerLog: blockerLog{log: options.Log},
	}, nil
}

// Run keeps the topics' files and sockets in place until ctx ends.
func (p *Publisher) Run(ctx context.Context) error { return p.topics.run(ctx) }

// Close removes the topics' sockets. Their files stay.
func (p *Publisher) Close() error { return p.topics.close() }

// Status returns the last status, and a channel that closes when there is a newer one.
func (p *Publisher) Status() (ds.DrainStatus, <-chan struct{}) { return p.latest.get() }

// Publish makes a decision known. If it has put off a status that shows only progress, or a
// notification is still to come, it returns how soon to call it again, and otherwise 0.
func (p *Publisher) Publish(decision plan.Decision) (again time.Duration) {
	// DrainStatus goes first, so that whoever reacts to EVE's status finds the details.
	again = p.publishStatus(decision)
	// The plan gives this pair while it cannot tell yet what to answer. It is not
	// published, because EVE would go ahead undrained on StateUnknown.
	undecided := decision.EVE.Status == ds.StateUnknown && decision.EVE.RequestedBy == ds.RequestedByNone
	if !undecided {
		p.topics.publishEVE(decision.EVE)
	}
	for _, event := range decision.Events {
		p.publishEvent(decision.Status, event)
	}
	if decision.Finished != nil {
		p.publishSummary(*decision.Finished)
	}
	return sooner(again, p.notifyOfLingering(decision.Status))
}

func (p *Publisher) notifyOfLingering(status ds.DrainStatus) (again time.Duration) {
	overdue, again := p.lingering.observe(status.Blockers, time.Now())
	for _, b := range overdue {
		title := fmt.Sprintf("%s: %s%s", status.Node, b.Reason, needsAPerson)
		p.options.Notify(title, fmt.Sprintf("%s: %s %s: %s; %s", status.Node, b.Kind, b.Name, b.Message, b.Remedy))
	}
	return again
}

func (p *Publisher) publishStatus(decision plan.Decision) (again time.Duration) {
	status := decision.Status
	last, _ := p.latest.get()
	if !p.publishedAt.IsZero() && reflect.DeepEqual(status, last) {
		return 0
	}
	newPhase := status.Phase != last.Phase
	// A command's client reads the status as soon as it has its answer.
	urgent := newPhase || decision.Save || len(decision.Refusals) > 0
	if wait := progressInterval - time.Since(p.publishedAt); wait > 0 && !urgent {
		return wait
	}

	p.topics.publishStatus(status, urgent)
	p.publishedAt = time.Now()
	p.latest.set(status)
	p.options.Metrics.Observe(status)
	if newPhase {
		p.options.Log.WithFields(logrus.Fields{"phase": status.Phase, "operation": status.Operation}).Info("phase")
		p.options.SetSystemdStatus(string(status.Phase))
	}
	p.blockerLog.logNew(status)
	return 0
}

func (p *Publisher) publishEvent(status ds.DrainStatus, event model.Event) {
	level := logrus.InfoLevel
	if event.Warning {
		level = logrus.WarnLevel
	}
	p.options.Log.WithFields(logrus.Fields{"event": event.Reason, "kind": event.Kind, "name": event.String()}).Log(level, event.Message)
	p.options.RecordEvent(event)
	if event.Kind != ds.KindNode {
		return
	}
	title := status.Node + ": " + event.Reason
	if eventNeedsAPerson(event, status) {
		title += needsAPerson
	}
	p.options.Notify(title, status.Node+": "+event.Message)
}

func (p *Publisher) publishSummary(summary model.Summary) {
	p.options.Metrics.Finished(summary)
	if err := host.AppendHistory(p.options.StateDir, summary); err != nil {
		p.options.Log.WithError(err).Warn("the history cannot be written")
	}
}
