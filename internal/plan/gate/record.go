package gate

import (
	"github.com/zedkube/zedkube/internal/plan/verdict"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// RecordWritable is closed while the record cannot be written, since a crash
// would then strand whatever was started.
func RecordWritable(f Facts) verdict.Verdict {
	v := verdict.Open()
	if f.SaveErr != "" {
		v.Block(verdict.Named(ds.KindFile, "stateDir"), ds.ReasonStateUnwritten,
			"the record cannot be written: "+f.SaveErr, "free some space in stateDir, or make it writable")
	}
	return v
}
