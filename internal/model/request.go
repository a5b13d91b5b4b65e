package model

import (
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The sources of the sentinels' requests.
const (
	SentinelFileSource    = "sentinel-file"
	SentinelCommandSource = "sentinel-command"
)

// SentinelCommandTimeout bounds one run of the sentinel command.
const SentinelCommandTimeout = time.Minute

// The sources through which an operator asks. That of an Order is its name after OrderSourcePrefix.
const (
	CommandSource     = "cli"
	AnnotationSource  = "annotation"
	OrderSourcePrefix = "order/"
)

// Request is one wish to take the node down. Its JSON is a stored format.
type Request struct {
	// Source names who asks. A source has at most one request.
	Source string `json:"source"`
	// ID tells a request made again from one that has been dealt with.
	ID        string       `json:"id,omitempty"`
	Operation ds.Operation `json:"operation"`
	Detail    string       `json:"detail,omitempty"`
	// Requester is set when an EVE agent waits for NodeDrainStatus and then acts.
	Requester ds.Requester `json:"requester,omitempty"`
	// Intent is what the requester of a Drain will do, if it has said.
	Intent    ds.Operation `json:"intent,omitempty"`
	Overrides Overrides    `json:"overrides,omitzero"`
	// Purpose makes a Drain more than that. An agent that does not know it still drains.
	Purpose Purpose `json:"purpose,omitempty"`
	// Version is the one that an operator's Update is to.
	Version string `json:"version,omitempty"`
	// ImageURL and ImageSHA256 say where an operator's Update gets its image, if it has one.
	ImageURL    string `json:"imageURL,omitempty"`
	ImageSHA256 string `json:"imageSHA256,omitempty"`
	// KeepsPower is set on a Shutdown that leaves the node drained and on.
	KeepsPower bool `json:"keepsPower,omitempty"`
	// Deadline is the time within which a Shutdown must have powered the node off.
	Deadline time.Duration `json:"deadline,omitempty"`

	// The plan sets the rest.

	// List names the RequestList that the request came from. The request is
	// withdrawn when that list drops it. One with no List stays until it is done.
	List string    `json:"feed,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// DueUptime is when the Deadline runs out.
	DueUptime time.Duration `json:"dueUptime,omitempty"`
	// Answered is set once Complete has been published for it. Its requester may
	// be acting on that, so it no longer times out and its drain no longer pauses.
	Answered bool `json:"answered,omitempty"`
	// SetAside marks a sentinel's request that is spent without a reboot, because the updater may have made it.
	SetAside bool `json:"setAside,omitempty"`
}

// StoredSource is the Source under which a command is recorded. A source has one request
// at most, and these kinds must not be replaced by a plain command that comes later.
func (r Request) StoredSource() string {
	switch {
	case r.Deadline != 0:
		return r.Source + "/deadline"
	case r.Purpose != "" || r.Version != "":
		return r.Source + "/" + r.Name()
	}
	return r.Source
}

// ShutdownReserve is how long before a deadline the shutdown action starts at the latest, so that the host has time to stop.
func ShutdownReserve(deadline time.Duration) time.Duration { return min(deadline/4, time.Minute) }

// Purpose is why a node is drained, if it is to stay out through any number of boots.
type Purpose string

// The purposes.
const (
	Maintenance Purpose = "maintenance" // until it is given back
	Retirement  Purpose = "retirement"  // for good, and without its replicas
)

// Overrides are an operator's explicit permissions. None implies another.
type Overrides struct {
	IgnoreBudgets bool `json:"ignoreBudgets,omitempty"`
	StopVMs       bool `json:"stopVMs,omitempty"`
	AcceptLoss    bool `json:"acceptLoss,omitempty"`
	SkipWindow    bool `json:"skipWindow,omitempty"`
	WithoutAPI    bool `json:"withoutAPI,omitempty"`
}

// Names lists the overrides that are set, as their flags are spelt.
func (o Overrides) Names() (names []string) {
	flags := []struct {
		set  bool
		name string
	}{
		{o.IgnoreBudgets, "ignore-budgets"},
		{o.StopVMs, "stop-vms"},
		{o.AcceptLoss, "accept-redundancy-loss"},
		{o.SkipWindow, "skip-window"},
		{o.WithoutAPI, "without-api"},
	}
	for _, flag := range flags {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// RequestList is every request that one watcher sees now, such as those of all
// pubsub requesters, or that of the sentinel file.
type RequestList struct {
	Pending  bool // the watcher has not looked yet, so its earlier requests stand
	Requests []Request
	// Problems name sources that cannot be read. What they asked before stands.
	Problems []Problem
}

// Problem is an input that cannot be used.
type Problem struct {
	Source  string // as in Request
	Where   string // the file, command or URL
	Message string // the cause
	Remedy  string // empty if it is to correct the input
}

// Command is a request or a cancellation that is handed over once.
type Command struct {
	Request Request
	// Cancel backs out of Request.Source's request, or of all if that is empty.
	Cancel bool
	// GiveBack ends a maintenance, which a Cancel leaves alone once the node is drained.
	GiveBack bool
	// Retry makes the requests again that have failed, and ends the wait after a stall.
	Retry bool
}

// Demand is what the open requests come to together.
type Demand struct {
	// Operation is the one thing that the node does for them all, or "" if there are none.
	Operation ds.Operation
	Overrides Overrides
	// Restarts is set if the node will be rebooted, and StaysDown if it will go and not come back by itself.
	Restarts, StaysDown bool
	Retires             bool
	RollsBack           bool
	// Unanswered is set while some request waits for Complete.
	Unanswered bool
	// Rollouts are the DaemonSets whose pods are to be restarted.
	Rollouts []string
}

// Rolls reports whether that DaemonSet's pod is to be restarted.
func (d Demand) Rolls(daemonSet Ref) bool { return slices.Contains(d.Rollouts, daemonSet.String()) }
