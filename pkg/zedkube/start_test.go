package zedkube_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
	"github.com/zedkube/zedkube/pkg/zedkube"
)

// newStarting is an agent that has never run. Its PATH is empty, so no default action could reach this host's systemctl.
func newStarting(t *testing.T) (*reloading, zedkube.Options) {
	t.Setenv("PATH", t.TempDir())
	r := &reloading{T: t}
	dir, options := configure(t, emptyCluster(t, &r.watches))
	text, err := os.ReadFile(options.ConfigFile)
	require.NoError(t, err)
	r.dir, r.file, r.runDir, r.original = dir, options.ConfigFile, filepath.Join(dir, "run"), string(text)
	return r, options
}

// runAndBoot has the agent run the file as it is, and then empties runDir.
func (r *reloading) runAndBoot(options zedkube.Options) {
	stop := start(r.T, options)
	r.awaitFinding(ds.ReasonBadConfig, "")
	stop()
	require.NoError(r, os.RemoveAll(r.runDir))
}

// awaitFinding waits for a blocker or a warning, or with an empty text for an idle agent without one.
func (r *reloading) awaitFinding(reason ds.Reason, text string) ds.DrainStatus {
	r.Helper()
	return awaitStatus(r.T, r.runDir, fmt.Sprint(reason, " ", text), func(s ds.DrainStatus) bool {
		found := slices.ContainsFunc(slices.Concat(s.Blockers, s.Warnings), func(b ds.Blocker) bool { return b.Reason == reason && strings.Contains(b.Message, text) })
		return text != "" && found || text == "" && !found && s.Phase == ds.Idle
	})
}

func TestTheAgentStartsOnItsLastGoodConfigurationAfterABoot(t *testing.T) {
	replace := func(old, by string) func(*reloading) {
		return func(r *reloading) { r.write(r.file, strings.Replace(r.original, old, by, 1)) }
	}
	for message, spoil := range map[string]func(*reloading){
		`line 1: unknown key "windos"`: replace("{", "{windos: [], "),
		"not valid YAML":               func(r *reloading) { r.write(r.file, "site: [") },
		"no keys any more":             func(r *reloading) { r.write(r.file, "") },
		"no such file":                 func(r *reloading) { require.NoError(r, os.Remove(r.file)) },
		"line 1: bootIDFile":           replace("boot_id", "boot_di"),
		"line 1: kubeconfig":           replace("kubeconfig: kubeconfig", "kubeconfig: kubeconfg"),
		"line 1: runDir":               replace("runDir: run", "runDir: boot_id/run"),
		"notify.urlFile":               func(r *reloading) { require.NoError(r, os.Remove(filepath.Join(r.dir, "urls"))) },
	} {
		t.Run(message, func(t *testing.T) {
			r, options := newStarting(t)
			r.write(filepath.Join(r.dir, "urls"), "")
			r.write(r.file, r.with("site: good, notify: {urlFile: urls}"))
			r.runAndBoot(options)
			info, err := os.Stat(config.LastGoodPath(filepath.Join(r.dir, "state")))
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode())

			spoil(r)
			defer start(t, options)()
			assert.Equal(t, ds.Idle, r.awaitFinding(ds.ReasonBadConfig, message).Phase)
			assert.Equal(t, "good", r.site())
			r.write(r.file, r.original)
			r.awaitFinding(ds.ReasonBadConfig, "")
		})
	}
}

func TestACorrectedFileAppliesWholeToAnAgentThatHadToMakeDo(t *testing.T) {
	for name, c := range map[string]struct {
		ranBefore bool
		typo      string
		phase     ds.Phase
	}{
		"on the last good one":           {true, "hoks: {}", ds.Idle},
		"on the rest of the file":        {false, "windos: []", ds.Idle},
		"with a hook in doubt, standing": {false, "hoks: {}", ds.Blocked},
	} {
		t.Run(name, func(t *testing.T) {
			r, options := newStarting(t)
			if c.ranBefore {
				r.runAndBoot(options)
			}
			r.write(r.file, r.with(c.typo))
			defer start(t, options)()
			assert.Equal(t, c.phase, r.awaitFinding(ds.ReasonBadConfig, "unknown key").Phase)
			_, err := os.Stat(config.LastGoodPath(filepath.Join(r.dir, "state")))
			assert.Equal(t, c.ranBefore, err == nil, "only a good file is stored")

			r.write(r.file, strings.Replace(r.original, "runDir: run", "runDir: moved", 1))
			r.runDir = filepath.Join(r.dir, "moved")
			assert.Empty(t, slices.DeleteFunc(r.awaitFinding(ds.ReasonBadConfig, "").Warnings, func(w ds.Blocker) bool { return w.Name != r.file }))
		})
	}
}

func TestAnAgentThatKnowsNoFoldersTellsSystemdAndWaits(t *testing.T) {
	r, options := newStarting(t)
	r.write(r.file, strings.Replace(r.original, "stateDir", "statDir", 1))
	awaitNotification := fakeSystemd(t)
	defer start(t, options)()
	awaitNotification("STATUS=" + r.file + `:1: unknown key "statDir"; did you mean "stateDir"?`)
	awaitNotification("READY=1")
	awaitNotification("WATCHDOG=1")
	r.write(r.file, r.original)
	r.awaitFinding(ds.ReasonBadConfig, "")
}

func TestAPortInUseIsAWarningUntilItIsFree(t *testing.T) {
	r, options := newStarting(t)
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := squatter.Addr().String()
	r.write(r.file, r.with("metrics: {listen: '"+address+"'}"))
	defer start(t, options)()
	r.awaitFinding(ds.ReasonBadInput, "address already in use")

	require.NoError(t, squatter.Close())
	r.awaitFinding(ds.ReasonBadInput, "")
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + address + "/healthz")
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusOK, response.StatusCode)
}

func TestADeadlineIsTakenWithoutARecordThatIsLeftAlone(t *testing.T) {
	dir, options := configure(t, emptyCluster(t, new(atomic.Int32)))
	runDir, record := filepath.Join(dir, "run"), filepath.Join(dir, "state/record-2.json")
	const newer = `{"version": 3}`
	require.NoError(t, host.WriteDurably(record, []byte(newer)))
	defer start(t, options)()
	send := func(ctx context.Context, command model.Request) error { return control.Send(ctx, runDir, command) }
	deadline := model.Request{Kind: model.KindUrgentShutdown, Params: model.Params{Deadline: time.Hour}}
	require.Eventually(t, func() bool { return send(t.Context(), deadline) == nil }, time.Minute, 10*time.Millisecond)
	awaitStatus(t, runDir, "it shuts down", func(s ds.DrainStatus) bool { return s.Operation == ds.Shutdown })
	require.ErrorContains(t, send(t.Context(), model.Request{Kind: model.KindCancel}), "cannot be recorded")
	stored, err := os.ReadFile(record)
	require.NoError(t, err)
	assert.Equal(t, newer, string(stored))

	require.NoError(t, os.Remove(record))
	drain := model.Request{Kind: model.KindDrain}
	require.Eventually(t, func() bool { return send(t.Context(), drain) == nil }, time.Minute, 10*time.Millisecond, "it goes by the record again")
}
