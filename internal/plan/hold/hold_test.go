package hold

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// What each gate says is tested by the scenarios in ../testdata.
func TestAGateThatSaysNothingStaysShutAndIsNamed(t *testing.T) {
	silent := gate{"tides", func(rule.Facts) (v rule.Verdict) { return v }}
	open := gate{"wind", func(rule.Facts) rule.Verdict { return rule.Open() }}

	v := checkAll(rule.Facts{}, []gate{silent, open})
	assert.True(t, v.IsUnknown())
	assert.False(t, v.IsClosed(), "the timeout must end such a wait")
	blockers := v.Blockers()
	require.Len(t, blockers, 1)
	assert.Equal(t, ds.ReasonUndecided, blockers[0].Reason)
	assert.Contains(t, blockers[0].Message, "tides")

	assert.True(t, checkAll(rule.Facts{}, []gate{open}).IsOpen())
}
