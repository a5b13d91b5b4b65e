package guard

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	sdbus "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
)

const busConfig = `<busconfig><listen>unix:path=%s/bus</listen><auth>EXTERNAL</auth>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// fakeHost models logind and systemd on a private bus. It keeps the shutdown targets
// in memory, so it sees a change to their files only when it reloads.
type fakeHost struct {
	t       *testing.T
	cfg     config.Guard
	bus     *dbus.Conn
	version string
	units   sync.WaitGroup

	mu         sync.Mutex // guards all below
	inhibitors []inhibitor
	sent       []*os.File // our copies of inhibitors
	loaded     []string   // what refuses a reboot, as of the last reload
	reloads    int
	services   map[dbus.ObjectPath]fakeService
	targets    []string    // that were started
	keeper     *os.Process // until its unit has ended
	started    int         // keepers ever started
	announced  bool        // a shutdown
	onReload   func()      // runs under mu
	broken     string      // "Reload" fails; with "Keeper", a unit's program never runs
}

func newFakeHost(t *testing.T, version string) *fakeHost {
	if _, err := exec.LookPath("dbus-daemon"); err != nil {
		t.Skip("dbus-daemon is not on the PATH: install the dbus package, or micromamba and run make test")
	}
	dir, err := os.MkdirTemp("", "guard") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(dir+"/bus.conf", fmt.Appendf(nil, busConfig, dir), 0o600))

	daemon := exec.Command("dbus-daemon", "--nofork", "--print-address", "--config-file", dir+"/bus.conf")
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := daemon.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, daemon.Start())
	t.Cleanup(func() { _, _ = daemon.Process.Kill(), daemon.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)

	h := &fakeHost{t: t, version: version, services: map[dbus.ObjectPath]fakeService{},
		cfg: config.Guard{Enabled: true, BusAddress: strings.TrimSpace(address), UnitDir: dir + "/my $units"}}
	h.bus, err = dbus.Connect(h.cfg.BusAddress)
	require.NoError(t, err)
	t.Cleanup(func() {
		h.units.Wait()
		_ = h.bus.Close()
	})
	require.NoError(t, h.bus.Export(h, logindPath, logindManager))
	require.NoError(t, h.bus.Export(h, systemdPath, systemdManager))
	for _, path := range []dbus.ObjectPath{logindPath, systemdPath, systemdPath + "/unit"} {
		require.NoError(t, h.bus.ExportSubtree(fakeProperties{h}, path, propertiesInterface))
	}
	for _, name := range []string{logindName, systemdName} {
		_, err = h.bus.RequestName(name, dbus.NameFlagDoNotQueue)
		require.NoError(t, err)
	}
	return h
}

func (h *fakeHost) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

// obstacles lists what stands in the way of a reboot.
func (h *fakeHost) obstacles() (all []string) {
	h.locked(func() {
		for _, i := range h.inhibitors {
			all = append(all, i.Mode+" "+i.What)
		}
		all = append(all, h.loaded...)
	})
	return all
}

// closeSent runs on the call after Inhibit, which proves that the reply has gone out.
func (h *fakeHost) closeSent() {
	h.locked(func() {
		for _, file := range h.sent {
			_ = file.Close()
		}
		h.sent = nil
	})
}

func (h *fakeHost) Inhibit(what, who, why, mode string) (dbus.UnixFD, *dbus.Error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return 0, dbus.MakeFailedError(err)
	}
	h.locked(func() {
		h.inhibitors = append(h.inhibitors, inhibitor{What: what, Who: who, Why: why, Mode: mode, UID: uint32(os.Geteuid())})
	})
	fd := dbus.UnixFD(theirs.Fd())
	go func() {
		_, _ = io.Copy(io.Discard, ours)
		_ = ours.Close()
		time.Sleep(50 * time.Millisecond) // logind takes a moment to notice
		h.locked(func() { h.inhibitors = h.inhibitors[1:] })
	}()
	h.locked(func() { h.sent = append(h.sent, theirs) })
	return fd, nil
}

func (h *fakeHost) ListInhibitors() (held []inhibitor, _ *dbus.Error) {
	h.closeSent()
	h.locked(func() { held = slices.Clone(h.inhibitors) })
	return held, nil
}

// onDisk lists the targets that are masked.
func (h *fakeHost) onDisk() (refused []string) {
	for _, target := range shutdownTargets() {
		path := filepath.Join(h.cfg.UnitDir, target)
		if content, err := os.ReadFile(path); err == nil && len(content) == 0 {
			refused = append(refused, "masked "+target)
		}
	}
	return refused
}

// staleLocked is as in systemd: a file that has gone counts, and a new one does not.
func (h *fakeHost) staleLocked() bool {
	onDisk := h.onDisk()
	return slices.ContainsFunc(h.loaded, func(refusal string) bool { return !slices.Contains(onDisk, refusal) })
}

func (h *fakeHost) Reload() *dbus.Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.reloadLocked()
}

func (h *fakeHost) reloadLocked() *dbus.Error {
	if h.broken == "Reload" {
		return dbus.MakeFailedError(syscall.ENOSPC)
	}
	h.reloads++
	h.loaded = h.onDisk()
	if h.onReload != nil {
		h.onReload()
	}
	return nil
}

func (h *fakeHost) Subscribe() *dbus.Error { return nil }

func (h *fakeHost) StartUnit(target, _ string) (dbus.ObjectPath, *dbus.Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(h.loaded, "masked "+target) {
		return "", dbus.NewError(systemdName+".UnitMasked", nil)
	}
	h.targets = append(h.targets, target)
	return "/job", nil
}

func (h *fakeHost) StartTransientUnit(_, _ string, properties []sdbus.Property, _ []auxiliaryUnit) (dbus.ObjectPath, *dbus.Error) {
	var start, stopPost []command
	var stdin, stdout *os.File
	for _, p := range properties {
		switch p.Name {
		case "ExecStart":
			assert.NoError(h.t, p.Value.Store(&start))
		case "ExecStopPost":
			assert.NoError(h.t, p.Value.Store(&stopPost))
		case "StandardInputFileDescriptor":
			stdin = os.NewFile(uintptr(p.Value.Value().(dbus.UnixFD)), p.Name)
		case "StandardOutputFileDescriptor":
			stdout = os.NewFile(uintptr(p.Value.Value().(dbus.UnixFD)), p.Name)
		}
	}
	defer func() { _, _ = stdin.Close(), stdout.Close() }()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keeper != nil {
		return "", dbus.NewError(systemdName+".UnitExists", nil)
	}
	h.started++
	if h.broken == "Keeper" {
		return "/job", nil
	}
	main := h.program(start[0])
	main.Stdin, main.Stdout = stdin, stdout
	if err := main.Start(); err != nil {
		return "", dbus.MakeFailedError(err)
	}
	h.keeper = main.Process
	h.units.Go(func() {
		_ = main.Wait()
		time.Sleep(50 * time.Millisecond) // long enough for a successor to get in its way
		_ = h.program(stopPost[0]).Run()  // find fails for each mask that has gone already
		assert.Contains(h.t, stopPost[1].Args[3], "systemctl daemon-reload")
		h.locked(func() {
			if h.staleLocked() {
				_ = h.reloadLocked()
			}
			h.keeper = nil
		})
	})
	return "/job", nil
}

// program runs only cat and find: nothing here may reach the real systemd.
func (h *fakeHost) program(c command) *exec.Cmd {
	if !assert.Contains(h.t, []string{"cat", "find"}, c.Args[1]) {
		return exec.Command("false")
	}
	var args []string
	for _, arg := range c.Args[1:] {
		args = append(args, strings.ReplaceAll(arg, "$$", "$"))
	}
	return exec.Command(c.Path, args...)
}
