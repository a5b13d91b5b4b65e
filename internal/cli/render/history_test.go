package render

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestHistoryNamesAPurposeAndAHalt(t *testing.T) {
	inMaintenance := []ds.Request{{Operation: ds.Drain, Purpose: "maintenance"}}
	for want, past := range map[string]model.Summary{
		"maintenance: Succeeded": {Operation: ds.Drain, Outcome: model.Succeeded, Requests: inMaintenance},
		"reboot: Succeeded":      {Operation: ds.Reboot, Outcome: model.Succeeded, Requests: inMaintenance},
		"update: Halted":         {Operation: ds.Update, Outcome: model.Withdrawn, Reason: ds.ReasonHalted},
		"drain: Withdrawn":       {Operation: ds.Drain, Outcome: model.Withdrawn},
	} {
		assert.Contains(t, History(Screen{}, []model.Summary{past}), want)
	}
}
