package updater

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
)

// menderClient runs the real client on the device's folder. It looks for update modules
// and the factory's name at fixed paths, so it gets mounts of its own.
const menderClient = `export DEVICE="$(dirname "$0")"
exec unshare --map-root-user --mount sh -ec '
	mount --bind "$DEVICE/share" /usr/share
	mount --bind "$DEVICE/etc" /etc
	exec mender --no-syslog --data "$DEVICE/data" --fallback-config "$DEVICE/none" "$@"' sh "$@"`

// slotsModule is an update module whose bootloader is the file next. A file such as fail-ArtifactCommit spoils that state once.
const slotsModule = `#!/bin/sh
cd "$DEVICE"
if [ -e "fail-$1" ]; then rm "fail-$1"; exit 1; fi
if [ -e "kill-$1" ]; then rm "kill-$1"; kill -TERM $PPID; while kill -0 $PPID; do sleep 0.01; done 2>/dev/null; exit 1; fi
case $1 in
SupportsRollback) echo Yes ;;
NeedsArtifactReboot) [ -e no-reboot ] && echo No || echo Yes ;;
ArtifactInstall) echo new >next ;;
ArtifactRollback) echo old >next ;;
esac`

// menderDevice has committed the Artifact 1.0.
type menderDevice struct {
	t      *testing.T
	runner Runner
	image  string // of the version 2.0
}

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("%s is not on the PATH: run make unit on Debian, which sets it up", name)
		}
	}
}

func newMenderDevice(t *testing.T, artifactFlags ...string) *menderDevice {
	t.Parallel()
	need(t, "mender", "mender-artifact")
	if output, err := exec.Command("unshare", "--map-root-user", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("this user cannot have a mount namespace: %v: %s", err, output)
	}
	root := folderWith(t, map[string]string{
		"mender": menderClient, "next": "old\n", "share/mender/modules/v3/slots": slotsModule,
		"data/device_type": "device_type=box\n", "etc/mender/artifact_info": "artifact_name=1.0\n", "etc/mender/mender.conf": "{}",
		"proc/self/mountinfo": "", "proc/1/mountinfo": "",
	})
	runner := Runner{Updater: "mender", Program: []string{"sh", filepath.Join(root, "mender")}, StateDir: root, Root: root}
	return &menderDevice{t: t, runner: runner, image: writeArtifact(t, "2.0", "slots", artifactFlags...)}
}

func writeArtifact(t *testing.T, name, payloadType string, flags ...string) string {
	t.Helper()
	need(t, "mender-artifact")
	dir := folderWith(t, map[string]string{"payload": name})
	write := exec.Command("mender-artifact", append([]string{"write", "module-image", "--type", payloadType, "--device-type", "box",
		"--artifact-name", name, "--file", "payload", "--output-path", "os.mender"}, flags...)...)
	write.Dir = dir
	output, err := write.CombinedOutput()
	require.NoError(t, err, string(output))
	return filepath.Join(dir, "os.mender")
}

func (d *menderDevice) run(command model.HostCommand) model.Result {
	return d.runner.Run(d.t.Context(), "n1", model.Run{Command: command, OSVersion: "2.0", ImagePath: d.image})
}

// succeeds runs each command twice, as a restart of the agent can.
func (d *menderDevice) succeeds(commands ...model.HostCommand) {
	d.t.Helper()
	for _, command := range commands {
		for range 2 {
			require.Equal(d.t, model.Result{}, d.run(command), command)
		}
	}
}

func (d *menderDevice) touch(name string) {
	require.NoError(d.t, os.WriteFile(filepath.Join(d.runner.Root, name), nil, 0o600))
}

func (d *menderDevice) bootsNext() string {
	next, err := os.ReadFile(filepath.Join(d.runner.Root, "next"))
	require.NoError(d.t, err)
	return strings.TrimSpace(string(next))
}

func failingScript(t *testing.T, name string) []string {
	return []string{"--script", filepath.Join(folderWith(t, map[string]string{name: "#!/bin/sh\nexit 1\n"}), name)}
}

func TestMenderUpdates(t *testing.T) {
	d := newMenderDevice(t)
	d.succeeds(model.RunStage, model.RunDeactivate)
	assert.Equal(t, "old", d.bootsNext(), "staging activates nothing")
	d.succeeds(model.RunActivate, model.RunConfirm, model.RunDeactivate)
	assert.Equal(t, "new", d.bootsNext())
	assert.Contains(t, d.run(model.RunRollback).Err, "too late")
	assert.Contains(t, d.run(model.RunStage).Err, "committed already")
}

func TestMenderGoesBack(t *testing.T) {
	d := newMenderDevice(t)
	for _, command := range []model.HostCommand{model.RunDeactivate, model.RunRollback} {
		d.succeeds(model.RunActivate)
		assert.Equal(t, "new", d.bootsNext())
		d.touch("kill-ArtifactRollback")
		assert.Empty(t, d.run(command).Err)
		assert.Equal(t, "old", d.bootsNext(), "a killed rollback exits with 0, and is run again")
		d.succeeds(command)
		assert.True(t, d.run(model.RunConfirm).Final)
	}
}

func TestACommitThatMenderHasRolledBackIsNeverConfirmed(t *testing.T) {
	d := newMenderDevice(t, failingScript(t, "ArtifactCommit_Enter_00")...)
	d.succeeds(model.RunActivate)
	for range 2 {
		result := d.run(model.RunConfirm)
		assert.Contains(t, result.Err, `the commit has failed, and Mender's Artifact is "1.0"`)
		assert.True(t, result.Final)
	}
	d.succeeds(model.RunRollback)
	assert.Equal(t, "old", d.bootsNext())
}

func TestACommitThatFailsTooLateIsNeitherConfirmedNorRolledBack(t *testing.T) {
	d := newMenderDevice(t, failingScript(t, "ArtifactCommit_Leave_00")...)
	d.succeeds(model.RunActivate)
	assert.True(t, d.run(model.RunConfirm).Final)
	assert.Contains(t, d.run(model.RunRollback).Err, `its Artifact is "2.0_INCONSISTENT"`)
	assert.Equal(t, "new", d.bootsNext())
}

func TestAKilledMenderIsTriedAgain(t *testing.T) {
	d := newMenderDevice(t)
	d.touch("kill-ArtifactInstall")
	assert.Equal(t, model.Result{Err: "mender install was stopped before its end", Signalled: true}, d.run(model.RunActivate))
	assert.Equal(t, "old", d.bootsNext())
	d.succeeds(model.RunActivate)

	d.touch("kill-ArtifactCommit")
	assert.Equal(t, model.Result{Err: "mender commit has ended without committing 2.0", Signalled: true}, d.run(model.RunConfirm))
	d.succeeds(model.RunConfirm)
	assert.Equal(t, "new", d.bootsNext())
}

func TestAnInstallThatFailsOrNeedsNoRebootIsNotTriedAgain(t *testing.T) {
	d := newMenderDevice(t)
	for spoiler, want := range map[string]string{"fail-ArtifactInstall": "exit status 1", "no-reboot": "without asking for a reboot"} {
		d.touch(spoiler)
		result := d.run(model.RunActivate)
		assert.Contains(t, result.Err, want)
		assert.False(t, result.Signalled)
		assert.Equal(t, "old", d.bootsNext())
	}
}

func TestMenderStagesOnlyTheOrderedArtifact(t *testing.T) {
	d := newMenderDevice(t)
	for image, want := range map[string]string{
		writeArtifact(t, "3.0", "slots"):       `the Artifact is named "3.0", and not "2.0"`,
		filepath.Join(d.runner.Root, "mender"): "the image is not a Mender Artifact",
		"":                                     "order the update with an image",
	} {
		d.image = image
		assert.Contains(t, d.run(model.RunStage).Err, want)
	}
}

func TestAnArtifactsHeaderIsReadInEachCompression(t *testing.T) {
	images := []string{artifactWithZstd(t)}
	for _, compression := range []string{"none", "gzip", "lzma"} {
		images = append(images, writeArtifact(t, "2.0", "slots", "--compression", compression))
	}
	for _, image := range images {
		header, err := readArtifact(image)
		require.NoError(t, err)
		assert.Equal(t, "2.0", header.Provides.Name)
		assert.Equal(t, []artifactPayload{{Type: "slots"}}, header.Payloads)
	}
}

// artifactWithZstd has only a header. Debian's mender-artifact is too old to write this compression.
func artifactWithZstd(t *testing.T) string {
	plain, err := os.Open(writeArtifact(t, "2.0", "slots", "--compression", "none"))
	require.NoError(t, err)
	defer func() { _ = plain.Close() }()
	_, header, err := findMember(plain, "header.tar")
	require.NoError(t, err)
	var compressed, artifact bytes.Buffer
	encoder, err := zstd.NewWriter(&compressed)
	require.NoError(t, err)
	_, err = encoder.ReadFrom(header)
	require.NoError(t, errors.Join(err, encoder.Close()))
	archive := tar.NewWriter(&artifact)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: "header.tar.zst", Size: int64(compressed.Len())}))
	_, err = compressed.WriteTo(archive)
	require.NoError(t, errors.Join(err, archive.Close()))
	return filepath.Join(folderWith(t, map[string]string{"os.mender": artifact.String()}), "os.mender")
}
