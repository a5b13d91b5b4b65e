package model

import ds "github.com/zedkube/zedkube/pkg/drainstatus"

// Event is a moment worth telling people about. Each is returned once.
type Event struct {
	Kind ds.Kind
	Ref
	UID     string
	Warning bool
	Reason  string
	Message string
}
