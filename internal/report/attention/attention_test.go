package attention

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAlertAgreesOnWhatIsDeliberate(t *testing.T) {
	rules, err := os.ReadFile("../../../conf/alerts/rules.yaml")
	require.NoError(t, err)
	var names []string
	for _, reason := range deliberateReasons() {
		names = append(names, string(reason))
	}
	assert.Contains(t, string(rules), fmt.Sprintf(`needs="person", reason!~%q`, strings.Join(names, "|")))
}
