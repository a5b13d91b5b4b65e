package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
)

func TestARetirementPassesOnWhatEachAgentHasLeft(t *testing.T) {
	var out strings.Builder
	app := App{Out: &out}
	app.printRetired(model.OrderEntry{Node: "n3"}, model.OrderEntry{Node: "n4", Message: "a replica of db stays"})
	assert.Regexp(t, `(?s)^n4: a replica of db stays\nRetired and cordoned: n3.*n4\. To finish:.*kubectl delete node n3 n4\n$`, out.String())
}
