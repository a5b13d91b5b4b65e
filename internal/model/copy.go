package model

// RecordCopy is this node's record as the cluster keeps it, in case the disk loses it or sets it back.
type RecordCopy struct {
	Ref
	// Synced is set once it is known whether there is a copy. Err says why it is not.
	Synced bool
	Err    string
	// ResourceVersion is empty while there is none.
	ResourceVersion string
	// Record is nil if there is none, if it cannot be decoded, or if it is that of an earlier Node of this name.
	Record *Record
}

// CopyRecord writes the copy, if that is still at the step's Version.
type CopyRecord struct {
	Record  Record
	NodeUID string // the copy goes with this Node
}

// Key implements Action.
func (CopyRecord) Key() StepKey { return StepKey{Verb: VerbCopyRecord} }
