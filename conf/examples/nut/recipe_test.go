// Package nut tests the recipe for Network UPS Tools.
package nut

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// setting returns what the pattern's group matches in one of the recipe's files.
func setting(t *testing.T, file, pattern string) string {
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	match := regexp.MustCompile("(?m)" + pattern).FindSubmatch(text)
	require.NotNil(t, match, pattern)
	return string(match[1])
}

// lowBattery runs SHUTDOWNCMD in a shell, as upsmon does, and returns the calls that it has made.
// The PATH holds only the stand-ins, so that nothing can reach this host's systemctl.
func lowBattery(t *testing.T, standIns map[string]string) string {
	dir := t.TempDir()
	calls := filepath.Join(dir, "calls")
	for name, body := range standIns {
		script := fmt.Sprintf("#!/bin/sh\ncalled() { printf '%%s|' %s \"$@\" >>\"$CALLS\"; }\n%s\n", name, body)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	}
	command := setting(t, "upsmon.conf", `^SHUTDOWNCMD "(.*)"$`)
	shell := exec.Command("/bin/sh", "-c", strings.Replace(command, "/usr/local/sbin/", "./", 1))
	shell.Env = []string{"PATH=" + dir, "CALLS=" + calls}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	text, err := os.ReadFile(calls)
	require.NoError(t, err)
	return string(text)
}

func TestALowBatteryAlwaysEndsInAPowerOff(t *testing.T) {
	const (
		works    = `called "$@"`
		fails    = `called "$@"; exit 1`
		runs     = `shift; "$@"; exit 0` // systemd-run does not wait for the result
		shutdown = "zedkube|shutdown|--deadline|4m|--reason|the UPS's battery is low|"
		poweroff = "systemctl|poweroff|"
	)
	assert.Equal(t, shutdown, lowBattery(t, map[string]string{"systemd-run": runs, "systemctl": works, "zedkube": works}))
	assert.Equal(t, shutdown+poweroff, lowBattery(t, map[string]string{"systemd-run": runs, "systemctl": works, "zedkube": fails}))
	assert.Equal(t, poweroff, lowBattery(t, map[string]string{"systemd-run": runs, "systemctl": works}), "zedkube is not installed")
	assert.Equal(t, poweroff, lowBattery(t, map[string]string{"systemd-run": "exit 1", "systemctl": works, "zedkube": works}))

	const guarded = `called "$@"; [ "$2" = --force ]`
	const forced = poweroff + "systemctl|poweroff|--force|"
	assert.Equal(t, shutdown+forced, lowBattery(t, map[string]string{"systemd-run": runs, "systemctl": guarded, "zedkube": fails}))
	assert.Equal(t, forced, lowBattery(t, map[string]string{"systemd-run": "exit 1", "systemctl": guarded}))
}

func TestNothingIsForcedAfterACancelOrInMidPowerOff(t *testing.T) {
	const shutdown = "zedkube|shutdown|--deadline|4m|--reason|the UPS's battery is low|"
	after := func(exitCode string) string {
		return lowBattery(t, map[string]string{"systemd-run": `shift; "$@"`, "systemctl": `called "$@"`, "rm": `called "$@"`, "zedkube": `called "$@"; exit ` + exitCode})
	}
	assert.Equal(t, shutdown+"rm|-f|"+setting(t, "upsmon.conf", `^POWERDOWNFLAG (\S+)$`)+"|", after("4"))
	assert.Equal(t, shutdown, after("5"))
}

func TestTheUPSOutlastsTheDeadline(t *testing.T) {
	duration := func(text string) time.Duration {
		d, err := time.ParseDuration(text)
		require.NoError(t, err)
		return d
	}
	seconds := func(key string) time.Duration { return duration(setting(t, "ups.conf", key+` = (\d+)$`) + "s") }
	const upsmonDelays = 20 * time.Second // the defaults of HOSTSYNC and FINALDELAY
	const powerOff = time.Minute
	lastNodeOff := duration(setting(t, "zedkube-battery", `--deadline (\S+)`)) + powerOff

	assert.GreaterOrEqual(t, seconds("battery.runtime.low"), upsmonDelays+lastNodeOff)
	assert.GreaterOrEqual(t, seconds("offdelay"), lastNodeOff)
	assert.Greater(t, seconds("ondelay"), seconds("offdelay"))
}
