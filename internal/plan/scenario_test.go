package plan_test

import (
	"testing"

	"github.com/zedkube/zedkube/internal/sim/scenario"
)

// TestScenarios runs the rule tests. docs/scenarios.md describes their language.
func TestScenarios(t *testing.T) { scenario.RunFiles(t, "testdata/scenarios/*.txt") }
