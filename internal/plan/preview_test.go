package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func TestAPreviewTellsADrainFromTheWayBackByABriefReport(t *testing.T) {
	for phase, want := range map[ds.Phase]string{ds.EvictingPods: "would join", ds.Recovering: "would follow"} {
		report := model.Report{Phase: phase, StartedAt: time.Unix(1, 0), Requests: []ds.Request{{Operation: ds.Reboot}}}.Brief()
		assert.Contains(t, operationUnderWay(model.Node{Report: &report}).Warnings()[0].Message, want)
	}
}
