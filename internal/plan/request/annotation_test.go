package request

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
)

func TestARefusedAnnotationsSecretIsNotRepeated(t *testing.T) {
	in := Ledger{Facts: Facts{Clock: rule.NewTimerSet(nil, model.Time{}).Open(0)}}
	in.ReadAnnotation(model.Node{Annotations: map[string]string{model.RequestAnnotation: "update: https://me:secret@host/os"}}, true)
	require.Len(t, in.Events, 1)
	assert.NotContains(t, in.Events[0].Message, "secret")
	assert.Equal(t, `zedkube.io/request asks for "update"`, in.Warnings.Warnings()[0].Message)
}
