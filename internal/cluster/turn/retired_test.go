package turn

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/kubernetes/typed/coordination/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/zedkube/zedkube/internal/model"
)

func TestARetirementIsNoTurnAndOutlastsOtherWrites(t *testing.T) {
	api := &clienttesting.Fake{}
	api.AddReactor("*", "*", clienttesting.ObjectReaction(clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())))
	leases := (&fake.FakeCoordinationV1{Fake: api}).Leases("ns")
	write := func(version string, s model.SetTurn) model.Lease {
		require.NoError(t, (&Lease{client: leases}).Set(t.Context(), version, s))
		object, err := leases.Get(t.Context(), leaseName, metav1.GetOptions{})
		require.NoError(t, err)
		lease, _ := convert(object)
		return lease
	}
	node := strings.Repeat("rack-12.", 30) + "a"

	lease := write("", model.SetTurn{Node: node, Retired: new("uid")})
	assert.True(t, lease.HasRetired(node, "uid"))
	assert.Empty(t, lease.Turns)
	assert.Empty(t, lease.Halts)

	assert.True(t, write("1", model.SetTurn{Node: node}).HasRetired(node, "uid"), "freeing a deleted Node's turn keeps it")
	assert.Empty(t, write("1", model.SetTurn{Node: node, Retired: new("")}).Retired)
}

func TestARetirementThatCannotBeReadDoesNotCount(t *testing.T) {
	assert.Empty(t, readRetired(map[string]string{
		retiredKey("damaged"):  `{"node":`,
		retiredKey("misfiled"): `{"node":"other","uid":"uid"}`,
		retiredKey("no-uid"):   `{"node":"no-uid"}`,
	}))
}
