package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

// Event is a moment worth telling people about. Each is decided once.
type Event struct {
	Kind ds.Kind
	Ref
	UID     string
	Warning bool
	Reason  string
	Message string
}

// NormalEvent is about this node, unless About says otherwise.
func NormalEvent(reason, message string) Event { return Event{Reason: reason, Message: message} }

// WarningEvent is about this node, unless About says otherwise.
func WarningEvent(reason, message string) Event {
	return Event{Warning: true, Reason: reason, Message: message}
}

// About returns the same Event, about that object.
func (e Event) About(kind ds.Kind, ref Ref, uid string) Event {
	return Event{Kind: kind, Ref: ref, UID: uid, Warning: e.Warning, Reason: e.Reason, Message: e.Message}
}
