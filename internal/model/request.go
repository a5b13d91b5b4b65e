package model

import (
	"slices"
	"time"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// The sources that rules tell from others.
const (
	CommandSource            = "cli"
	AnnotationSource         = "annotation"
	SentinelFileSource       = "sentinel-file"
	SentinelCommandSource    = "sentinel-command"
	ControllerRebootSource   = "controller/reboot"
	ControllerShutdownSource = "controller/shutdown"
	ControllerUpdateSource   = "controller/update"
	// AgentSource stands in where something happens that nobody has asked for, such as a boot into a staged version.
	AgentSource = "agent"
	// Each prefix is followed by a name: that of a NodeOperation, an UpdatePlan or a DaemonSet.
	OrderSourcePrefix   = "order/"
	PlanSourcePrefix    = "plan/"
	RolloutSourcePrefix = "rollout/"
)

// The lists of requests that the plan makes itself. Their names are stored with each request.
const (
	OrderList = "orders"
	// FormerOrderList has the requests whose Orders are gone.
	FormerOrderList = "formerOrders"
	RollbackList    = "rollback"
	RolloutList     = "rollout"
)

// SentinelCommandTimeout bounds one run of the sentinel command.
const SentinelCommandTimeout = time.Minute

// Request is one entry of the ledger. A source fills in its ID, Origin, Kind and Params. Its JSON is a stored format.
type Request struct {
	// ID tells a request that is made again from one that has been dealt with. The ledger makes one up for a command that has none.
	ID string `json:"id,omitempty"`
	Origin
	Kind Kind `json:"kind"`
	Params

	State   RequestState   `json:"state,omitempty"`
	Outcome RequestOutcome `json:"outcome,omitzero"`
	At      time.Time      `json:"at,omitzero"`
	// DueUptime is when the Deadline runs out.
	DueUptime time.Duration `json:"dueUptime,omitempty"`
	// OperationID is that of the last operation that has served it, and whose way back it waits for.
	OperationID string `json:"operationID,omitempty"`
	// SharedWith are the IDs of earlier commands that have asked the same, and get its outcome.
	SharedWith []string `json:"sharedWith,omitempty"`
	// HeldBy is what keeps it pending, as last read.
	HeldBy *Hold `json:"heldBy,omitempty"`
	Retry  Retry `json:"retry,omitzero"`
	Kept   Kept  `json:"kept,omitzero"`
}

// Kept is what only a plan's request has. Its JSON is a stored format.
type Kept struct {
	// PutBack counts how often the node has left the version, and been asked to return to it.
	PutBack int `json:"putBack,omitempty"`
	// Baseline is that of the update's operation, until the soak is over.
	Baseline Baseline `json:"baseline,omitzero"`
	// SoaksSince is when the last node was updated, by the API server's clock.
	SoaksSince time.Time `json:"soaksSince,omitzero"`
	// SoakBootID is the boot in which that time counts.
	SoakBootID string `json:"soakBootID,omitempty"`
	Soaked     bool   `json:"soaked,omitempty"`
}

// Origin is who asks.
type Origin struct {
	// Source names it to people. A source has at most one open request.
	Source string `json:"source"`
	// List names the RequestList that has the request, and withdraws it by dropping it. It is empty for one that is handed over once.
	List string `json:"list,omitempty"`
	// Requester is set when an EVE agent waits for NodeDrainStatus and then acts.
	Requester ds.Requester `json:"requester,omitempty"`
	// User is the Unix user of a command on the node, or else the Kubernetes user. It is empty if unknown.
	User string `json:"user,omitempty"`
}

// Params are the details of what is asked.
type Params struct {
	Detail    string    `json:"detail,omitempty"`
	Overrides Overrides `json:"overrides,omitzero"`
	// Deadline is the time within which an urgent shutdown must have powered the node off.
	Deadline time.Duration `json:"deadline,omitempty"`
	// Version and Image are those of an update. With StageOnly it is not activated yet.
	Version   string `json:"version,omitempty"`
	Image     Image  `json:"image,omitzero"`
	StageOnly bool   `json:"stageOnly,omitempty"`
}

// Release is what an update installs.
func (p Params) Release() Release { return Release{Version: p.Version, SHA256: p.Image.SHA256} }

// RequestState is how far a request has come.
type RequestState string

// The states, in their order. A request that is held or retried goes back to the first.
const (
	// RequestPending asks for no drain yet. It is held, or its update is not staged.
	RequestPending RequestState = "pending"
	// RequestWaiting asks for a drain.
	RequestWaiting RequestState = "waiting"
	// RequestBegun has the node draining for it. It is too late to halt or suspend its Order.
	RequestBegun RequestState = "begun"
	// RequestAnswered has had Complete published. Its requester may be acting on that, so it no longer times out and its drain no longer pauses.
	RequestAnswered RequestState = "answered"
	// RequestOnTrial is an update that a boot has started, or may have. Only the trial can end it.
	RequestOnTrial RequestState = "onTrial"
	// RequestReturning has its outcome, which the way back to work can still turn into a failure.
	RequestReturning RequestState = "returning"
	// RequestEnded is remembered, so that it is not carried out again.
	RequestEnded RequestState = "ended"
)

// IsOpen reports whether the request has no outcome yet.
func (r Request) IsOpen() bool { return r.Outcome.Code == "" }

// AsksForDrain reports whether an operation has to serve the request now.
func (r Request) AsksForDrain() bool {
	return r.State == RequestWaiting || r.State == RequestBegun || r.State == RequestAnswered
}

// RequestOutcome is how a request has ended. Its JSON is a stored format.
type RequestOutcome struct {
	Code    ds.Code   `json:"code"`
	Reason  ds.Reason `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at"`
	// Number orders the outcomes, since the clock may go back.
	Number int `json:"number,omitempty"`
	// Shown is set while the status has it as its failure: until it is withdrawn, cancelled or followed by another request.
	Shown bool `json:"shown,omitempty"`
	// CarriedOut is set if all that has failed is the return of what worked before. To do it again would only be a second outage.
	CarriedOut bool `json:"carriedOut,omitempty"`
	// AfterCordon picks which of its two failures EVE is told.
	AfterCordon bool `json:"afterCordon,omitempty"`
}

// Retry is what a request keeps of having been tried again. Its JSON is a stored format.
type Retry struct {
	// Asked counts the retries that an operator or the controller has asked for. After one, a controller's update may overwrite the last good slot.
	Asked int `json:"asked,omitempty"`
	// Last is an operator's latest retry, for the history of the operation that will serve it.
	Last Intervention `json:"last,omitzero"`
	// Passes are the halts that stood at the retry number PassesAsOf. They do not hold the request.
	Passes     []HaltID `json:"passes,omitempty"`
	PassesAsOf int      `json:"passesAsOf,omitempty"`
	// Excused counts the trials that have failed through no fault of the version.
	Excused int `json:"excused,omitempty"`
}

// ShutdownReserve is how long before a deadline the shutdown action starts at the latest, so that the host has time to stop.
func ShutdownReserve(deadline time.Duration) time.Duration { return min(deadline/4, time.Minute) }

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

// Demand is what the open requests come to together.
type Demand struct {
	Overrides Overrides
	// Restarts is set if the node will be rebooted, and StaysDown if it will go and not come back by itself.
	Restarts, StaysDown bool
	Retires             bool
	RollsBack           bool
	// Update is the request whose version the node is to boot, or the zero value.
	Update Request
	// Unanswered is set while some request waits for Complete.
	Unanswered bool
	// Rollouts are the DaemonSets whose pods are to be restarted.
	Rollouts []string
}

// Rolls reports whether that DaemonSet's pod is to be restarted.
func (d Demand) Rolls(daemonSet Ref) bool { return slices.Contains(d.Rollouts, daemonSet.String()) }
