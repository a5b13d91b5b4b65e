package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// serverJSON is nodeJSON for a member of etcd, whose agent has noted those members.
func serverJSON(name string, noted ...string) string {
	roster := model.Roster{"etcd": {}}
	for _, member := range noted {
		roster["etcd"][member] = member
	}
	annotation := ""
	if len(noted) > 0 {
		annotation = fmt.Sprintf("%q: %q", model.RosterAnnotation, roster.Annotation())
	}
	return strings.Replace(nodeJSON(name, annotation), `"annotations"`, `"labels": {"node-role.kubernetes.io/etcd": "true"}, "annotations"`, 1)
}

func TestAPlanFromAfarNamesAMissingMember(t *testing.T) {
	n := newNode(t)
	nodes := []string{serverJSON("n1", "n1", "n2", "n3"), serverJSON("n2"), nodeJSON("n4", "")}
	n.serveAPI(http.StatusOK, nodes)
	out, _ := n.start("plan", "--node", "n2").ends(exitBlocked) // by the roster of its peer
	assert.Regexp(t, `(?s)n3.*has been deleted.*join a new member.*zedkube release n3`, out)
	n.start("plan", "--node", "n4").ends(exitOK)

	n.serveAPI(http.StatusOK, nodes, `"retired.zedkube.io/n3": "{\"node\":\"n3\",\"uid\":\"n3\"}"`)
	n.start("plan", "--node", "n2").ends(exitOK)
}

func TestReleaseOfAMissingMemberSaysWhatThatMeansAndAsks(t *testing.T) {
	n := newNode(t)
	writes := n.serveAPI(http.StatusOK, []string{serverJSON("n1", "n1", "n2", "n3", "n4"), serverJSON("n2", "n1", "n2", "n3")})
	_, errOut := n.start("release", "n3").ends(exitUsage)
	assert.Regexp(t, `(?s)missing from a quorum.*deleted.*etcd has only n1 and n2.*no majority`, errOut)
	assert.NotContains(t, errOut, "two nodes down")
	n.startWith(terminal(t, "n\n"), "release", "n3").ends(exitError)
	require.Empty(t, writes.String())

	n.startWith(terminal(t, "y\n"), "release", "n3").ends(exitOK)
	assert.Regexp(t, `^n1 .*members.*n2.*n4.*\nn2 .*members.*n1.*\n$`, writes.String(), "n4 is still missed")
	assert.NotContains(t, writes.String(), "n3")
}

func TestReleaseFailsIfARosterCannotBeWritten(t *testing.T) {
	n := newNode(t)
	n.serveAPI(http.StatusForbidden, []string{serverJSON("n1", "n1", "n2", "n3")})
	_, errOut := n.start("release", "n3", "--yes").ends(exitError)
	assert.Contains(t, errOut, "n3 is still missed")
}

func TestReleaseOfAMemberThatIsStillThereAcceptsNoSmallerGroup(t *testing.T) {
	n := newNode(t)
	all := []string{"n1", "n2", "n3"}
	writes := n.serveAPI(http.StatusOK, []string{serverJSON("n1", all...), serverJSON("n2", all...), serverJSON("n3", all...)}, turnJSON("n3", model.TurnHolding, 1))
	n.start("release", "n3", "--yes").ends(exitOK)
	assert.Regexp(t, `^zedkube-turns .*\n$`, writes.String())
}
