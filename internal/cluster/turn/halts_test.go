package turn

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/kubernetes/typed/coordination/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zedkube/zedkube/internal/model"
)

func TestHaltsAreWrittenBesideTheTurn(t *testing.T) {
	api := &clienttesting.Fake{}
	api.AddReactor("*", "*", clienttesting.ObjectReaction(clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())))
	leases := (&fake.FakeCoordinationV1{Fake: api}).Leases("ns")
	l := &Lease{client: leases}
	read := func() model.Lease {
		object, err := leases.Get(t.Context(), leaseName, metav1.GetOptions{})
		require.NoError(t, err)
		lease, _ := convert(object)
		return lease
	}
	node := strings.Repeat("rack-12.", 30) + "a"
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	halts := []model.Hold{{Node: node, HoldScope: model.HoldScope{Release: model.Release{Version: "2.0"}}, Cause: "no boot", At: at}, {Node: node, HoldScope: model.HoldScope{OrderUID: "uid"}, Cause: "no drain", At: at}}
	turn := &model.Turn{Node: node, State: model.TurnHolding}

	require.NoError(t, l.Set(t.Context(), "", model.SetTurn{Node: node, Halts: &halts}))
	assert.Equal(t, halts, read().Halts, "a halt alone creates the Lease")
	assert.Empty(t, read().Turns)

	require.NoError(t, l.Set(t.Context(), "1", model.SetTurn{Node: node, Turn: turn}))
	assert.Equal(t, halts, read().Halts, "a write without halts keeps them")

	require.NoError(t, l.RemoveHalts(t.Context(), model.Lease{ResourceVersion: "1", Halts: halts}, halts[:1]))
	assert.ElementsMatch(t, halts[1:], read().Halts)
	require.NoError(t, l.RemoveHalts(t.Context(), model.Lease{ResourceVersion: "1", Halts: halts}, halts))
	assert.Empty(t, read().Halts)
	assert.Len(t, read().Turns, 1)

	require.NoError(t, l.Set(t.Context(), "1", model.SetTurn{Node: node, Halts: &halts}))
	assert.Equal(t, halts, read().Halts)
	assert.Empty(t, read().Turns)

	require.NoError(t, l.Set(t.Context(), "1", model.SetTurn{Node: node, Halts: &[]model.Hold{}}))
	assert.Empty(t, read().Halts)
}

func TestAHaltThatCannotBeReadNamesOnlyItsNode(t *testing.T) {
	halts := readHalts(map[string]string{
		haltKey("damaged"):  `[{"node":`,
		haltKey("empty"):    `[]`,
		haltKey("misfiled"): `[{"node":"other","version":"2.0"}]`,
	})
	assert.Equal(t, []model.Hold{
		{Node: "damaged", Cause: "the Lease's annotation halt.zedkube.io/damaged cannot be read"},
		{Node: "misfiled", Cause: "the Lease's annotation halt.zedkube.io/misfiled cannot be read"},
	}, halts)
}
