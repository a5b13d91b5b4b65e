package plan

import (
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Request is one wish to take the node down.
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

	// Feed and At are set by Decide. A request that came from a Feed is
	// withdrawn when that feed stops listing it; any other stays until it is done.
	Feed string    `json:"feed,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

// Overrides are an operator's explicit permissions. None implies another.
type Overrides struct {
	IgnoreBudgets bool `json:"ignoreBudgets,omitempty"`
	StopVMs       bool `json:"stopVMs,omitempty"`
	AcceptLoss    bool `json:"acceptLoss,omitempty"`
	SkipWindow    bool `json:"skipWindow,omitempty"`
}

// Names lists the overrides that are set, as their flags are spelt.
func (o Overrides) Names() (names []string) {
	for _, flag := range []struct {
		set  bool
		name string
	}{
		{o.IgnoreBudgets, "ignore-budgets"}, {o.StopVMs, "stop-vms"},
		{o.AcceptLoss, "accept-redundancy-loss"}, {o.SkipWindow, "skip-window"},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// Feed is what one watcher of requests sees now, such as all pubsub requesters
// or the sentinel file.
type Feed struct {
	Pending  bool // it has not looked yet, so nothing of its changes
	Requests []Request
	// Problems name sources that cannot be read. What they asked before stands.
	Problems []Problem
}

// Problem is an input that cannot be used.
type Problem struct {
	Source  string // as in Request
	Where   string // the file, command or URL
	Message string // the cause
}

// Device is what the controller wants, from the last device config that parsed.
type Device struct {
	Pending bool // the first read has not ended
	Known   bool // some config has parsed
	Problem *Problem

	UUID        string
	Timestamp   time.Time // config_timestamp; zero if absent
	Maintenance bool      // maintenance_mode, which suppresses updates
	Reboot      *uint32   // nil if the message is absent
	Shutdown    *uint32
	OSVersion   string
	Activate    bool
	Retry       uint32
	Items       ConfigItems
}

// ConfigItems are EVE's settings for a drain. Zero means not set.
type ConfigItems struct {
	DrainTimeout time.Duration // kubernetes.drain.timeout
	SkipAfter    time.Duration // drain.skip.k8sapinotreachable.timeout
}

// Command is a request or a cancellation that is handed over once.
type Command struct {
	Request Request
	// Cancel backs out of Request.Source's request, or of all if that is empty.
	Cancel bool
}

// Alerts is the last answer of Prometheus.
type Alerts struct {
	Known  bool
	Err    string
	Firing []string // names, after the filters
}
