package model

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Order is one operation for a set of nodes. A NodeOperation happens once. An UpdatePlan is an update that stands:
// it can be edited, and is for whichever nodes it selects at the time.
type Order struct {
	IsPlan          bool
	Name            string
	UID             string
	ResourceVersion string
	Generation      int64
	Created         time.Time // by the API server's clock
	Deleting        bool
	// Prunable is set if the CLI has made it. Others are left to whoever applies them.
	Prunable bool
	// Problem says why its spec cannot be used, such as an operation that only a newer agent knows.
	Problem string

	// Request is what each node is asked. Its Source and ID are not set.
	Request Request
	// It is for the Nodes that are named, or else for those that Selector matches.
	Nodes    []string
	Selector labels.Selector // nil if Nodes are named
	// Suspend keeps the nodes that have not begun from doing so.
	Suspend bool
	// Soak is how long a plan's nodes must stay healthy after the last has been updated.
	Soak time.Duration

	Status OrderStatus
}

// Kind is that of the object.
func (o Order) Kind() ds.Kind {
	if o.IsPlan {
		return ds.KindPlan
	}
	return ds.KindOrder
}

// Source is that of the Order's requests.
func (o Order) Source() string {
	if o.IsPlan {
		return PlanSourcePrefix + o.Name
	}
	return OrderSourcePrefix + o.Name
}

// ID is that of the Order's requests, by which halts and turns name it too. A plan's follows from what it
// installs, so a new version or image is a new request, while any other edit or a restore from a backup is not.
func (o Order) ID() string {
	if !o.IsPlan {
		return o.UID
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{o.Name, o.Request.Version, o.Request.Image.URL(), o.Request.Image.SHA256}))
	return hex.EncodeToString(sum[:8])
}

// OrderOf returns the kind and the name of the Order that is this source. The kind is empty if none is.
func OrderOf(source string) (kind ds.Kind, name string) {
	if name, found := strings.CutPrefix(source, PlanSourcePrefix); found {
		return ds.KindPlan, name
	}
	if name, found := strings.CutPrefix(source, OrderSourcePrefix); found {
		return ds.KindOrder, name
	}
	return "", ""
}

// Selects reports whether the spec asks for that node.
func (o Order) Selects(node Node) bool {
	if o.Selector != nil {
		return o.Selector.Matches(node.Labels)
	}
	return slices.Contains(o.Nodes, node.Name)
}

// PendingEntries is the first status of the Order, on a site with those Nodes. It also has the names that no Node has.
func (o Order) PendingEntries(nodes []Node) (entries []OrderEntry) {
	names := slices.Clone(o.Nodes)
	for _, node := range nodes {
		if o.Selects(node) {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		entries = append(entries, OrderEntry{Node: name, State: OrderPending})
	}
	return entries
}

// KnownOrder is a NodeOperation that the site has had, for whichever nodes. Its JSON is a stored format.
type KnownOrder struct {
	// Key follows from its name and its spec.
	Key string `json:"key"`
	// Created is that of the first object with the Key that has ended, or until then of the first that this node has seen. It is in Unix seconds.
	Created int64 `json:"created"`
	// Ended is set once any node has seen it end, and EndedHere once this node has seen its own entry do so. Neither is taken back.
	Ended     bool `json:"ended,omitempty"`
	EndedHere bool `json:"endedHere,omitempty"`
	// ComparedAs is the UID that it had when the peers' reports were last read.
	ComparedAs string `json:"comparedAs,omitempty"`
}

// OrderStatus is how far an Order has come. The first agent to take the Order up
// lists every node that it is for, and each agent then keeps its own entry.
type OrderStatus struct {
	ObservedGeneration int64
	// State and Message sum up the entries.
	State   OrderState
	Message string
	Entries []OrderEntry // by node name
}

// Entry returns a node's entry, or the zero value if it has none.
func (s OrderStatus) Entry(node string) OrderEntry {
	for _, entry := range s.Entries {
		if entry.Node == node {
			return entry
		}
	}
	return OrderEntry{}
}

// OrderEntry is how far one node has come with an Order. Its times are whole seconds.
type OrderEntry struct {
	Node  string
	State OrderState
	// Reason is that of the main blocker, or of the outcome. It is empty if neither has one.
	Reason ds.Reason
	// Message is for people. It is as of the last change in State, Reason or NeedsPerson.
	Message     string
	NeedsPerson bool
	StartedAt   time.Time
	EndedAt     time.Time
	// Version is the one that the node runs. Only a plan's entry has it.
	Version string
}

// Soaks reports whether the node has been updated, and its plan's soak has yet to end there.
func (e OrderEntry) Soaks() bool { return e.State == OrderSucceeded && e.Reason == ds.ReasonSoaking }

// End returns the entry with that outcome.
func (e OrderEntry) End(outcome OrderState, message string, at time.Time) OrderEntry {
	return OrderEntry{Node: e.Node, State: outcome, Message: message, StartedAt: e.StartedAt, EndedAt: at.UTC().Truncate(time.Second), Version: e.Version}
}

// OrderState is the state of an OrderEntry, or of a whole Order.
type OrderState string

// The states.
const (
	OrderPending   OrderState = "Pending"   // no agent has taken it up
	OrderWaiting   OrderState = "Waiting"   // it is recorded, and the node is still at work
	OrderRunning   OrderState = "Running"   // the node has its turn
	OrderSuspended OrderState = "Suspended" // by the spec
	OrderHalted    OrderState = "Halted"    // by a failure of the version or the order, or by a plan that wants another version
	OrderDrained   OrderState = "Drained"   // the node is out, and stays so for as long as the Order stands
	OrderSoaking   OrderState = "Soaking"   // only of a whole plan: each entry has succeeded, but some with ReasonSoaking
	OrderSucceeded OrderState = "Succeeded"
	OrderFailed    OrderState = "Failed"
	OrderCancelled OrderState = "Cancelled"
	OrderDropped   OrderState = "Dropped" // it no longer applies: the Node is gone, or a boot has made a shutdown stale
)

// Ended reports whether nothing more will happen.
func (s OrderState) Ended() bool {
	return s == OrderSucceeded || s == OrderFailed || s == OrderCancelled || s == OrderDropped
}

// Stalls reports whether it takes a person to get from this state to a success.
func (s OrderState) Stalls() bool { return s == OrderHalted || s.Ended() && s != OrderSucceeded }

// Begun reports whether the node has been taken out of work, and the entry has not ended.
func (s OrderState) Begun() bool { return s == OrderRunning || s == OrderDrained }

// SetOrderStatus replaces an Order's status, if the Order is still at the step's Version.
type SetOrderStatus struct {
	IsPlan bool
	Name   string
	UID    string
	Status OrderStatus
}

// Key implements Action.
func (a SetOrderStatus) Key() StepKey {
	return StepKey{Verb: VerbSetOrderStatus, Kind: string(Order{IsPlan: a.IsPlan}.Kind()), Ref: Ref{Name: a.Name}, UID: a.UID}
}

// Summed returns the status with the State and the Message that its entries come to.
func (s OrderStatus) Summed() OrderStatus {
	if len(s.Entries) == 0 {
		return s
	}
	// The first of these states that some node is in is the Order's. It has ended only when all nodes have.
	precedence := []OrderState{
		OrderHalted, OrderRunning, OrderWaiting, OrderSuspended, OrderPending, OrderDrained,
		OrderFailed, OrderCancelled, OrderDropped, OrderSucceeded,
	}
	var counts []string
	s.State = OrderRunning // if only a newer agent knows the states
	for _, state := range precedence {
		count := s.Count(state)
		if count == 0 {
			continue
		}
		if len(counts) == 0 {
			s.State = state
		}
		counts = append(counts, fmt.Sprintf("%d %s", count, strings.ToLower(string(state))))
	}
	if s.State.Ended() && slices.ContainsFunc(s.Entries, func(e OrderEntry) bool { return !e.State.Ended() }) {
		s.State = OrderRunning
	}
	if s.State == OrderSucceeded && slices.ContainsFunc(s.Entries, OrderEntry.Soaks) {
		s.State = OrderSoaking
	}
	s.Message = strings.Join(counts, ", ")
	if news := s.mainEntry(); news.Message != "" {
		s.Message += "; " + news.Node + ": " + news.Message
	}
	return s
}

// Outlook is the State, unless that hides that the Order will never be ready. Some nodes may be drained while another has ended without
// success. A dead agent halts nobody, but may hold a turn for which the others wait for ever. And a plan needs every one of its nodes.
func (s OrderStatus) Outlook(isPlan bool) OrderState {
	for _, entry := range s.Entries {
		if entry.State.Ended() && entry.State.Stalls() && (isPlan || s.State == OrderDrained || entry.Reason == ds.ReasonAgentDead) {
			return entry.State
		}
	}
	return s.State
}

// Count returns how many entries are in that state.
func (s OrderStatus) Count(state OrderState) (n int) {
	for _, entry := range s.Entries {
		if entry.State == state {
			n++
		}
	}
	return n
}

// mainEntry is the one that a person should read first.
func (s OrderStatus) mainEntry() OrderEntry {
	for _, matters := range []func(OrderEntry) bool{
		func(e OrderEntry) bool { return e.State == OrderFailed },
		func(e OrderEntry) bool { return e.NeedsPerson },
		func(e OrderEntry) bool { return e.State == s.State || s.State == OrderSoaking && e.Soaks() },
	} {
		if i := slices.IndexFunc(s.Entries, matters); i >= 0 {
			return s.Entries[i]
		}
	}
	return OrderEntry{}
}
