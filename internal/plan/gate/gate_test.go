package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// What each gate says is tested by the scenarios in ../testdata.
func TestAGateThatSaysNothingStaysShutAndIsNamed(t *testing.T) {
	silent := Gate{"tides", func(Facts) (v rule.Verdict) { return v }}
	open := Gate{"wind", func(Facts) rule.Verdict { return rule.Open() }}
	report := Report{Holds: checkAll(Facts{}, []Gate{silent, open}), Preconditions: rule.Open(), Workloads: rule.Open(), Turn: rule.Open()}

	assert.Equal(t, Unknown, report.Readiness())
	assert.False(t, report.StopsTimeout(), "the timeout must end such a wait")
	blockers := report.Verdict().Blockers()
	require.Len(t, blockers, 1)
	assert.Equal(t, ds.ReasonUndecided, blockers[0].Reason)
	assert.Contains(t, blockers[0].Message, "tides")

	report.Holds = checkAll(Facts{}, []Gate{open})
	assert.Equal(t, Clear, report.Readiness())
}

func TestAReportThatNobodyHasFilledInIsUnknown(t *testing.T) {
	assert.Equal(t, Unknown, Report{}.Readiness())
	assert.False(t, Report{}.Verdict().IsOpen())
}
