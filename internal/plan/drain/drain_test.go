package drain

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReportThatNobodyHasFilledInIsUnknown(t *testing.T) {
	assert.Equal(t, Unknown, Report{}.Readiness())
	assert.False(t, Report{}.Verdict().IsOpen())
	assert.False(t, Report{}.StopsTimeout(), "the timeout must end such a wait")
}
