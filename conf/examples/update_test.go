// Package examples tests the examples' scripts against stand-ins for their updaters.
package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/updater"
)

// node runs an example with a temporary folder in the place of the host's.
type node struct {
	t      *testing.T
	root   string
	runner updater.Runner
}

func newNode(t *testing.T, example string) node {
	root := t.TempDir()
	text, err := os.ReadFile(example)
	require.NoError(t, err)
	moved := strings.NewReplacer("/usr/local/bin", root+"/bin", "/var/lib/rancher", root).Replace(string(text))
	cfg, err := config.Parse(example, []byte(moved))
	require.NoError(t, err)
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	return node{t: t, root: root, runner: cfg.Runner()}
}

func (n node) write(name, text string) {
	path := filepath.Join(n.root, name)
	require.NoError(n.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(n.t, os.WriteFile(path, []byte(text), 0o700))
}

func (n node) run(command model.HostCommand, version string) model.Result {
	return n.runner.Run(n.t.Context(), "n1", model.Run{Command: command, OSVersion: version, ImagePath: filepath.Join(n.root, "image")})
}

// twice runs the command as a restart of the agent can, and returns why it has failed.
func (n node) twice(command model.HostCommand, version string) string {
	first := n.run(command, version)
	assert.Equal(n.t, first.Err, n.run(command, version).Err, "the second %s", command)
	return first.ErrWithOutput()
}

func (n node) version() string { return strings.TrimSpace(n.run(model.RunOSVersion, "").Output) }

func TestBootcStagesOnlyTheOrderedVersion(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not on the PATH")
	}
	n := newNode(t, "update-bootc.yaml")
	n.write("bin/bootc", "#!/bin/sh\n[ $1 != status ] || cat "+n.root+"/status\n")
	for staged, want := range map[string]string{
		`{"image": {"version": "2.0"}}`: "",
		`{"image": {"version": "3.0"}}`: "sh: exit status 1: bootc has staged 3.0, and not 2.0: move the tag",
		`null`:                          "sh: exit status 1: bootc has staged nothing, and not 2.0: move the tag",
	} {
		n.write("status", `{"status": {"booted": {"image": {"version": "1.0"}}, "staged": `+staged+`}}`)
		assert.Equal(t, want, n.twice(model.RunStage, "2.0"))
		assert.Equal(t, "1.0", n.version())
	}
}

const oldK3s, patchK3s, minorK3s = "v1.33.4+k3s1", "v1.33.5+k3s1", "v1.34.1+k3s1"

func k3sBinary(version string) string {
	return "#!/bin/sh\necho 'k3s version " + version + " (0abc)'\n"
}

func newK3sNode(t *testing.T) node {
	n := newNode(t, "update-k3s.yaml")
	n.write("bin/k3s", k3sBinary(oldK3s))
	return n
}

func (n node) activateK3s(version string) {
	n.write("image", k3sBinary(version))
	require.Empty(n.t, n.twice(model.RunActivate, version))
	require.Equal(n.t, version, n.version())
}

// A label is an extended attribute. One in the user's namespace stands in for it.
func TestK3sKeepsItsLabel(t *testing.T) {
	const attribute, label = "user.label", "container_runtime_exec_t"
	n := newK3sNode(t)
	binary := filepath.Join(n.root, "bin/k3s")
	if err := unix.Setxattr(binary, attribute, []byte(label), 0); err != nil {
		t.Skipf("the temporary folder has no extended attributes: %v", err)
	}
	assertLabel := func() {
		value := make([]byte, len(label))
		_, err := unix.Getxattr(binary, attribute, value)
		require.NoError(t, err)
		assert.Equal(t, label, string(value))
	}
	n.activateK3s(patchK3s)
	assertLabel()
	require.Empty(t, n.twice(model.RunDeactivate, patchK3s))
	assert.Equal(t, oldK3s, n.version())
	assertLabel()
}

func TestK3sRollsBackOnlyWhereItsDatastoreCan(t *testing.T) {
	const etcd, sqlite = "k3s/server/db/etcd/member/snap/db", "k3s/server/db/state.db"
	for name, c := range map[string]struct{ file, to, endsOn string }{
		"an agent":                {"k3s/agent/client-ca.crt", minorK3s, oldK3s},
		"SQLite, a patch release": {sqlite, patchK3s, oldK3s},
		"SQLite, a minor release": {sqlite, minorK3s, minorK3s},
		"etcd, a patch release":   {etcd, patchK3s, patchK3s},
	} {
		t.Run(name, func(t *testing.T) {
			n := newK3sNode(t)
			n.write(c.file, "")
			n.activateK3s(c.to)
			failure := n.twice(model.RunRollback, c.to)
			assert.Equal(t, c.endsOn != oldK3s, strings.Contains(failure, "restore a snapshot"), failure)
			assert.Equal(t, c.endsOn, n.version())

			n.activateK3s("v1.34.2+k3s1")
			require.Empty(t, n.twice(model.RunDeactivate, "v1.34.2+k3s1"))
			assert.Equal(t, c.endsOn, n.version(), "withdrawing the next update brings back no older binary")
		})
	}
}
