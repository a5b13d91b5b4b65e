package turn

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEveryNodeNameHasItsOwnValidKey(t *testing.T) {
	long := strings.Repeat("rack-12.", 30)
	assert.NotEqual(t, key(long+"a"), key(long+"b"))
	for _, node := range []string{"n1", strings.Repeat("a", 63), long + "a"} {
		assert.Empty(t, validation.IsQualifiedName(key(node)))
	}
}

func TestAnEntryThatCannotBeReadHoldsATurn(t *testing.T) {
	lease, _ := convert(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		key("damaged"):     `{"node":`,
		key("misfiled"):    `{"node":"other","state":"waiting"}`,
		key("newer"):       `{"node":"newer","state":"hovering"}`,
		key("waiting"):     `{"node":"waiting","state":"waiting"}`,
		"example.com/note": "not ours",
	}}})
	assert.Equal(t, []string{"damaged", "misfiled", "newer"}, lease.Holders("", nil))
}
