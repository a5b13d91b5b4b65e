package model

// SetReplicas patches a Volume. A NumberOfReplicas of 0 and an empty OfflineRebuilding change nothing.
type SetReplicas struct {
	Ref
	Attached          bool
	NumberOfReplicas  int
	OfflineRebuilding string
	Mark              *CopyMark // nil removes it
}

// Key implements Action.
func (a SetReplicas) Key() StepKey { return StepKey{Verb: VerbSetReplicas, Ref: a.Ref} }

// RemoveReplica deletes a replica that the agent has added.
type RemoveReplica struct {
	Volume  Ref
	Replica string
}

// Key implements Action.
func (a RemoveReplica) Key() StepKey {
	return StepKey{Verb: VerbRemoveReplica, Ref: Ref{Name: a.Replica}}
}

// EvictStorage asks Longhorn to move every replica off a node, or takes that back.
type EvictStorage struct {
	Ref
	Evict           bool
	AllowScheduling bool // Longhorn refuses it together with Evict
}

// Key implements Action.
func (a EvictStorage) Key() StepKey { return StepKey{Verb: VerbEvictStorage, Ref: a.Ref} }
