package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// configuration is closed while the file has a mistake, since the key that cannot be
// read may be the very one that should hold the node. A rollback is part of the way back, and goes on.
func configuration(f Facts) rule.Verdict {
	if f.Demand.RollsBack {
		return rule.Open()
	}
	return BadConfig(f.Config.Mistake)
}

// BadConfig is closed if there is a mistake.
func BadConfig(mistake model.ConfigMistake) rule.Verdict {
	v := rule.Open()
	if mistake.Message != "" {
		v.Block(rule.Named(ds.KindFile, mistake.File), ds.ReasonBadConfig, mistake.Message,
			"correct the file, which is read again by itself; until then only a shutdown with a deadline starts")
	}
	return v
}
