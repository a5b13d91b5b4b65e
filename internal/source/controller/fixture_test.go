package controller

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/source/controller/controllertest"
)

const (
	patience = time.Minute
	tick     = 2 * time.Millisecond
)

// node is a device of a test controller.
type node struct {
	t          *testing.T
	controller *controllertest.Controller
	dialect    controllertest.Dialect
	serial     string
	cfg        config.DeviceConfig
	stateDir   string
	*session
}

// inBothDialects gives the test a node that the controller allows, and has a config for.
func inBothDialects(t *testing.T, test func(*testing.T, *node)) {
	for _, dialect := range []controllertest.Dialect{controllertest.Spec, controllertest.Adam} {
		t.Run(string(dialect), func(t *testing.T) { test(t, start(t, dialect)) })
	}
}

func start(t *testing.T, dialect controllertest.Dialect) *node {
	c, err := controllertest.Start(dialect, "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(c.Close)
	n := newNode(t, c, "sn-1")
	n.dialect = dialect
	n.allow()
	return n
}

func newNode(t *testing.T, c *controllertest.Controller, serial string) *node {
	dir := t.TempDir()
	for name, data := range c.Files() {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	n := &node{t: t, controller: c, serial: serial, stateDir: filepath.Join(dir, "state"), cfg: config.DeviceConfig{
		Interval: config.Duration(20 * time.Millisecond),
		CAFile:   filepath.Join(dir, controllertest.CAFile),
		Controller: config.Controller{
			URL: c.URL(), Serial: serial, RootFile: filepath.Join(dir, controllertest.RootFile),
			OnboardCertFile: filepath.Join(dir, controllertest.OnboardCertFile), OnboardKeyFile: filepath.Join(dir, controllertest.OnboardKeyFile),
		},
	}}
	n.restart()
	return n
}

func (n *node) allow() {
	n.controller.Allow(n.serial)
	n.setReboot(7)
}

// restart forgets all that is not on the disk.
func (n *node) restart() { n.session = newSession(n.cfg, n.stateDir) }

func (n *node) setReboot(counter int) {
	n.controller.Configure(n.serial, func(c *controllertest.Config) { c.Reboot = counter })
}

// put stores a config as an administrator of Adam does.
func (n *node) put(config string) {
	n.t.Helper()
	require.Equal(n.t, http.StatusOK, n.controller.Put(n.serial, config))
}

func (n *node) requireReboot(counter uint32) {
	n.t.Helper()
	require.NoError(n.t, n.poll(n.t.Context()))
	require.Equal(n.t, &counter, n.device.Reboot)
}

// requireRefused polls twice, since a refused config must not come back as unchanged.
func (n *node) requireRefused(cause string) {
	n.t.Helper()
	before := n.device
	for range 2 {
		require.ErrorContains(n.t, n.poll(n.t.Context()), cause)
		require.Equal(n.t, before, n.device)
	}
}

// watch runs Watch until the test ends, and returns a function that gives the last Device.
func (n *node) watch(outbox *Outbox) (last func() model.Device) {
	var mu sync.Mutex
	var device model.Device
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(n.t.Context())
	running.Go(func() {
		Watch(ctx, n.cfg, n.stateDir, outbox, func(d model.Device) {
			mu.Lock()
			defer mu.Unlock()
			device = d
		})
	})
	n.t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return func() model.Device {
		mu.Lock()
		defer mu.Unlock()
		return device
	}
}

func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	require.Eventually(n.t, holds, patience, tick, what)
}
