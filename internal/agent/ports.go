package agent

import (
	"context"
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
)

// Ports are everything outside the agent.
type Ports struct {
	Scheduler  Scheduler
	Cluster    Cluster
	Host       Host
	Guard      Guard
	Store      Store
	Publisher  Publisher
	Alerts     Feed[model.Alerts]
	Inhibitors Feed[model.Inhibitors]
}

// Scheduler is the agent's only source of time and of concurrency.
type Scheduler interface {
	Now() model.Time
	// Go runs work in the background.
	Go(work func())
	// Wait returns when it has received from signal, when limit has passed, or
	// when ctx has ended. A limit of 0 is no limit.
	Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration)
}

// Cluster is the Kubernetes API before the node's name is known.
type Cluster interface {
	// GivenName is the node's name if it is configured, and otherwise empty.
	GivenName() string
	// NodeName finds the name. deviceUUID is empty if it is not known.
	NodeName(ctx context.Context, deviceUUID string) (string, error)
	// Watch follows the node, and calls changed whenever the Watcher may show something new.
	Watch(ctx context.Context, node string, changed func()) Watcher
}

// Watcher is one node's view of the cluster. Do and Confirm are called in the
// background and may block. The loop calls the rest, which must not wait for the
// API server. Close does wait for the watches that it cancels to end.
type Watcher interface {
	// Cluster returns what the watches show.
	Cluster() model.Cluster
	// NodeMissing reports whether the cluster is known to have no such Node.
	NodeMissing() bool
	// WatchAll starts or stops watching the whole cluster.
	WatchAll(ctx context.Context, on bool)
	// PaceLease lets the Lease lag by some seconds, or no longer.
	PaceLease(on bool)
	// WatchMembers watches the Nodes that match each of these label selectors, and those of no other.
	WatchMembers(ctx context.Context, selectors []string)
	// Members returns the Nodes of each of those selectors that has been read.
	Members() map[string][]model.Node
	// Resync forgets all that has been watched, and reads it again.
	Resync(ctx context.Context)
	Close()

	// Do carries out a step on the cluster.
	Do(ctx context.Context, step model.Step) model.Result
	// Confirm reads the cluster afresh. Even with an error, the Cluster says
	// whether the API was unreachable.
	Confirm(ctx context.Context, confirm model.Confirm) (model.Cluster, error)
}

// Host runs the configured actions and hooks, and keeps the images of updates.
type Host interface {
	Run(ctx context.Context, node string, run model.Run) model.Result
	// FetchImage returns the path of the verified image as the result's Output.
	FetchImage(ctx context.Context, image model.Image, report func(model.Download)) model.Result
	RemoveImages(ctx context.Context) model.Result
}

// Guard keeps the host's own users from rebooting it while it is armed.
type Guard interface {
	Arm(ctx context.Context) error
	Lift(ctx context.Context) error
}

// Store keeps the record.
type Store interface {
	// Save returns once the record would survive a power cut.
	Save(record model.Record) error
}

// Publisher tells the status, the events and the history.
type Publisher interface {
	// Publish is called for every decision. If it has held something back,
	// it returns how soon it needs another call, and otherwise 0.
	Publish(decision plan.Decision, connected bool) (again time.Duration)
}

// Feed asks another program for an input, such as the alerts that are firing.
type Feed[T any] interface {
	// Watch reports each answer until ctx ends.
	Watch(ctx context.Context, report func(T))
}
