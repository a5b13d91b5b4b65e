package host

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// What the agent then does with each of these records is in the plan's upgrade scenarios.
func TestTheReleasedRecordOpensWholeInEachStage(t *testing.T) {
	paths, err := filepath.Glob("../plan/testdata/records/*/*.json")
	require.NoError(t, err)
	var stages []model.Stage
	for _, path := range paths {
		released, err := os.ReadFile(path)
		require.NoError(t, err)
		stateDir, stored := withRecord(t, string(released))
		record, err := LoadRecord(stateDir)
		require.NoError(t, err, path)
		require.NoError(t, NewStore(stateDir).Save(record))
		saved, err := os.ReadFile(stored)
		require.NoError(t, err)
		assert.JSONEq(t, string(released), string(saved), path)
		if record.Op != nil {
			stages = append(stages, record.Op.Stage)
		}
	}
	assert.Subset(t, stages, []model.Stage{
		model.StageWaiting, model.StageDraining, model.StageLeaving, model.StageDrained, model.StageActing, model.StageActed, model.StageReturning,
	})
}
