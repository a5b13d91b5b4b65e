package request

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func newLedger() *Ledger {
	now := model.Time{Wall: time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC), Up: time.Hour}
	return &Ledger{Facts: Facts{Clock: rule.NewTimerSet(nil, now).Open(0), Restored: true}}
}

func updateTo(version string) model.Request {
	return model.Request{ID: version, Origin: model.Origin{Source: model.CommandSource}, Kind: model.KindUpdate, Params: model.Params{Version: version}}
}

func TestNoNumberOfFailuresReleasesTheFirst(t *testing.T) {
	l := newLedger()
	for version := range 3 * keptHalts {
		l.Fail(l.Add(updateTo(strconv.Itoa(version))), ds.ReasonUpdateFailed, "it does not boot")
	}
	assert.Len(t, l.Halts, keptHalts)
	peer := newLedger()
	again := peer.Add(updateTo("0"))
	peer.ApplyHolds("n2", l.HaltsOf("n1"), true)
	assert.NotNil(t, again.HeldBy)
}

func TestTheLedgerIsBoundedAndKeepsTheLastUpdate(t *testing.T) {
	l := newLedger()
	l.Close(l.Add(updateTo("2")), ds.CodeSucceeded, "", "")
	for i := range 3 * keptOrders {
		id := strconv.Itoa(i)
		require.NoError(t, l.Submit(model.Request{ID: id, Kind: model.KindCancel}))
		order := l.Add(model.Request{ID: id, Origin: model.Origin{Source: model.OrderSourcePrefix + id, List: model.FormerOrderList}, Kind: model.KindReboot})
		l.Close(order, ds.CodeSucceeded, "", "")
		l.Settle(WayBack{}, model.Release{})
	}
	assert.Len(t, l.Requests, 1+keptCommands+keptOrders)
	assert.Equal(t, "2", l.LatestUpdate().Version)
	last := strconv.Itoa(3*keptOrders - 1)
	assert.NotNil(t, l.Find(model.OrderSourcePrefix+last, last))
}

func TestEveryKindHasOneRowAndIsNamedByTheStatus(t *testing.T) {
	seen := map[model.Kind]bool{}
	for _, row := range model.Kinds() {
		assert.False(t, seen[row.Kind], row.Kind)
		seen[row.Kind] = true
		if row.Action != "" {
			assert.NotEmpty(t, row.Then, "only a boot or a power-off ends the action of %s", row.Kind)
		}
		if row.Operation != "" {
			asking := Set{{Kind: row.Kind, State: model.RequestWaiting}}
			assert.Equal(t, row.Operation, Published(asking[0]).Operation)
			assert.Equal(t, row.Operation, asking.Operation())
		}
	}
}

func TestARefusedAnnotationsSecretIsNotRepeated(t *testing.T) {
	in := Ledger{Facts: Facts{Clock: rule.NewTimerSet(nil, model.Time{}).Open(0)}}
	in.ReadAnnotation(model.Node{Annotations: map[string]string{model.RequestAnnotation: "update: https://me:secret@host/os"}}, true)
	require.Len(t, in.Events, 1)
	assert.NotContains(t, in.Events[0].Message, "secret")
	assert.Equal(t, `zedkube.io/request asks for "update"`, in.Warnings.Warnings()[0].Message)
}
