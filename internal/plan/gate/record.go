package gate

import (
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RecordWritable is closed while the record cannot be written, since a crash
// would then strand whatever was started. A Complete that stands starts nothing.
func RecordWritable(f Facts) rule.Verdict {
	if f.Complete {
		return rule.Open()
	}
	return SaveFailure(f.SaveErr)
}

// SaveFailure is closed if there is an error from writing the record.
func SaveFailure(saveErr string) rule.Verdict {
	v := rule.Open()
	if saveErr != "" {
		v.Block(rule.Named(ds.KindFile, "stateDir"), ds.ReasonStateUnwritten,
			"the record cannot be written: "+saveErr, "free some space in stateDir, or make it writable")
	}
	return v
}
