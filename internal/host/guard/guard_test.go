package guard

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

const oldSystemd = "252.22-1~deb12u1"

func everything() []string {
	return []string{"block shutdown", "masked reboot.target", "masked poweroff.target", "masked halt.target", "masked kexec.target", "masked soft-reboot.target"}
}

func quiet() *logrus.Logger { return &logrus.Logger{Out: io.Discard} }

func (h *fakeHost) guard() *Guard {
	g := New(h.cfg, quiet())
	h.t.Cleanup(func() { assert.NoError(h.t, g.Lift(context.Background())) })
	return g
}

func (h *fakeHost) await(want ...string) {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(c *assert.CollectT) { assert.Equal(c, want, h.obstacles()) }, time.Minute, 10*time.Millisecond)
}

func (h *fakeHost) assertInForce(want bool) {
	h.t.Helper()
	inForce, err := InForce(h.t.Context(), h.cfg)
	require.NoError(h.t, err)
	assert.Equal(h.t, want, inForce)
}

func TestArmAndLift(t *testing.T) {
	for version, want := range map[string][]string{
		oldSystemd: everything(), "systemd 219": everything(), "unknown": everything(),
		"257.3-1": {"block shutdown"}, "v258~rc1": {"block shutdown"},
	} {
		t.Run(version, func(t *testing.T) {
			h := newFakeHost(t, version)
			g := h.guard()
			for range 2 {
				require.NoError(t, g.Arm(t.Context()))
				require.NoError(t, g.Arm(t.Context()))
				assert.Equal(t, want, h.obstacles(), "a keeper that is cleaning up spares its successor")
				h.locked(func() { assert.Contains(t, h.inhibitors[0].Why, "zedkube reboot") })
				h.assertInForce(true)

				require.NoError(t, g.Lift(t.Context()))
				assert.Empty(t, h.obstacles())
				h.assertInForce(false)
				require.NoError(t, g.Lift(t.Context()))
			}
			h.units.Wait()
			assert.LessOrEqual(t, h.started, 2)
			assert.Equal(t, 2*h.started, h.reloads, "one reload adds the masks, and one removes them")
		})
	}
}

func TestAKilledAgentLeavesNoObstacle(t *testing.T) {
	if bus := os.Getenv("TEST_BUS"); bus != "" {
		g := New(config.Guard{Enabled: true, BusAddress: bus, UnitDir: os.Getenv("TEST_UNITS")}, quiet())
		require.NoError(t, g.Arm(t.Context()))
		_, _ = io.Copy(io.Discard, os.Stdin)
		require.NoError(t, g.Lift(t.Context()))
		return
	}
	h := newFakeHost(t, oldSystemd)
	agent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	agent.Env = append(os.Environ(), "TEST_BUS="+h.cfg.BusAddress, "TEST_UNITS="+h.cfg.UnitDir)
	_, err := agent.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, agent.Start())
	h.await(everything()...)

	require.NoError(t, agent.Process.Kill())
	require.Error(t, agent.Wait())
	h.await()
}

func TestAKilledKeeperLiftsTheMasksUntilTheNextArm(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	g := h.guard()
	require.NoError(t, g.Arm(t.Context()))
	h.locked(func() { assert.NoError(t, h.keeper.Kill()) })
	h.await("block shutdown")
	h.assertInForce(false)
	require.NoError(t, g.Arm(t.Context()))
	assert.Equal(t, everything(), h.obstacles())
}

func TestNoMasksWithoutAKeeper(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	h.locked(func() { h.broken = "Keeper" })
	require.ErrorContains(t, h.guard().Arm(t.Context()), "the keeper unit does not answer")
	assert.Equal(t, []string{"block shutdown"}, h.obstacles())
	assert.NoDirExists(t, h.cfg.UnitDir)
}

func TestWithoutLogindTheMasksStandAlone(t *testing.T) {
	h := newFakeHost(t, "258")
	_, err := h.bus.ReleaseName(logindName)
	require.NoError(t, err)
	g := h.guard()
	require.ErrorContains(t, g.Arm(t.Context()), "ask logind")
	assert.Equal(t, everything()[1:], h.obstacles())
	require.NoError(t, g.Lift(t.Context()))
	assert.Empty(t, h.obstacles())
}

func TestLiftFailsUntilSystemdHasReloaded(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	g := h.guard()
	require.NoError(t, g.Arm(t.Context()))
	h.locked(func() { h.broken = "Reload" })
	for range 2 {
		require.ErrorContains(t, g.Lift(t.Context()), "reload systemd: no space left")
	}
	h.locked(func() { h.broken = "" })
	require.NoError(t, g.Lift(t.Context()))
	assert.Empty(t, h.obstacles())
}

func (h *fakeHost) write(name, content string) {
	path := filepath.Join(h.cfg.UnitDir, name)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h.t, os.WriteFile(path, []byte(content), 0o600))
}

func TestAnAdministratorsMaskStays(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	require.NoError(t, os.MkdirAll(h.cfg.UnitDir, 0o755))
	require.NoError(t, os.Symlink(os.DevNull, h.cfg.UnitDir+"/kexec.target"))
	g := h.guard()
	require.NoError(t, g.Arm(t.Context()))
	require.NoError(t, g.Lift(t.Context()))
	h.units.Wait()
	assert.Equal(t, []string{"masked kexec.target"}, h.onDisk())
}

func TestATargetThatCannotBeMaskedIsNamed(t *testing.T) {
	h := newFakeHost(t, oldSystemd)
	h.write("halt.target", "[Unit]\n")
	g := h.guard()
	for range 3 {
		require.ErrorContains(t, g.Arm(t.Context()), "halt.target cannot be masked")
	}
	h.locked(func() { assert.Equal(t, 2, h.reloads, "only the first try adds masks and removes them") })
	assert.Equal(t, []string{"block shutdown"}, h.obstacles())
	assert.FileExists(t, h.cfg.UnitDir+"/halt.target")
}

func TestNoMaskStopsAShutdownThatLogindHasAnnounced(t *testing.T) {
	for name, announce := range map[string]func(*fakeHost){
		"before":            func(h *fakeHost) { h.announced = true },
		"during the reload": func(h *fakeHost) { h.onReload = func() { h.announced = true } },
	} {
		t.Run(name, func(t *testing.T) {
			h := newFakeHost(t, oldSystemd)
			h.locked(func() { announce(h) })
			require.ErrorContains(t, h.guard().Arm(t.Context()), "shutting down already")
			assert.Equal(t, []string{"block shutdown"}, h.obstacles())
		})
	}
}

func TestWithoutABus(t *testing.T) {
	dir := t.TempDir()
	cfg := config.Guard{BusAddress: "unix:path=" + dir + "/none", UnitDir: dir}
	require.NoError(t, New(cfg, quiet()).Arm(t.Context()), "a guard that is off does not connect")
	require.NoError(t, Remove(t.Context(), cfg))

	cfg.Enabled = true
	g := New(cfg, quiet())
	require.ErrorContains(t, g.Arm(t.Context()), "connect to D-Bus")
	require.NoError(t, g.Lift(t.Context()), "nothing refuses a reboot")
	require.NoError(t, Remove(t.Context(), cfg), "late in a shutdown there is no bus, and nothing to remove")
}

func TestASilentBusDoesNotHang(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.Listen("unix", dir+"/bus")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	g := New(config.Guard{Enabled: true, BusAddress: "unix:path=" + dir + "/bus", UnitDir: dir}, quiet())
	require.ErrorIs(t, g.Arm(ctx), context.DeadlineExceeded)
}
