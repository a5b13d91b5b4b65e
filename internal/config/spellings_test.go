package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// The tests in this file hold every spelling that the manual has promised.
// Sites have them in their files, so a case may be added but never removed.

func mustParse(t *testing.T, text string) Config {
	t.Helper()
	cfg, err := Parse("/etc/z/z.yaml", []byte(text))
	require.NoError(t, err, text)
	return cfg
}

func TestDurationSpellings(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "10m": 10 * time.Minute, "1h30m": 90 * time.Minute, "500ms": 500 * time.Millisecond,
		"2d": 48 * time.Hour, "1.5d": 36 * time.Hour, "2d12h": 60 * time.Hour, "3650d": 3650 * 24 * time.Hour,
		`"10m"`: 10 * time.Minute, "1h 30m": 90 * time.Minute, "10 m": 10 * time.Minute,
	} {
		assert.Equal(t, want, mustParse(t, "drain: {timeout: "+text+"}").Rules().DrainTimeout, text)
	}
}

func TestBooleanSpellings(t *testing.T) {
	for want, words := range map[bool]string{true: `true yes on True YES On "true" 'yes'`, false: `false no off False NO Off "false" 'no'`} {
		for word := range strings.FieldsSeq(words) {
			rules := mustParse(t, fmt.Sprintf("guard: {enabled: %s}\nrollouts: [{namespace: a, daemonSet: b, automatic: %[1]s}]", word)).Rules()
			assert.Equal(t, want, rules.Guard, word)
			assert.Equal(t, want, rules.Rollouts[0].Automatic, word)
		}
	}
}

func TestNumberSpellings(t *testing.T) {
	for text, want := range map[string]int{"2": 2, `"2"`: 2, "010": 10} {
		assert.Equal(t, want, mustParse(t, "rebootLimit: {count: "+text+"}").Rules().RebootCount, text)
	}
	for text, want := range map[string]Amount{"2": {2, false}, `"2"`: {2, false}, "25%": {25, true}, `"25%"`: {25, true}, "100 %": {100, true}} {
		assert.Equal(t, want, mustParse(t, "turns: {maxUnavailable: "+text+"}").Turns.MaxUnavailable, text)
	}
}

func TestCommandAndPathSpellings(t *testing.T) {
	for text, want := range map[string][]string{
		"[systemctl, reboot]":         {"systemctl", "reboot"},
		"\n  - shutdown\n  - -r":      {"shutdown", "-r"},
		"[sleep, 05, 1.0, no, $HOME]": {"sleep", "05", "1.0", "no", "$HOME"},
		"[bin/reboot, a/b]":           {"/etc/z/bin/reboot", "a/b"},
		"[]":                          {},
	} {
		assert.Equal(t, want, mustParse(t, "actions:\n reboot: "+text).Actions.Reboot, text)
	}
	for text, want := range map[string]string{"/var/z": "/var/z", "state": "/etc/z/state", "../z2": "/etc/z2", "$VAR": "/etc/z/$VAR"} {
		assert.Equal(t, want, mustParse(t, "stateDir: "+text).StateDir, text)
	}
}

func TestSelectorSpellings(t *testing.T) {
	rules := mustParse(t, "holds:\n podSelectors:\n - app=db,tier in (a, b)\n - '!done'").Rules()
	assert.Equal(t, "[app=db,tier in (a,b) !done]", fmt.Sprint(rules.MustFinish))
}

func TestWindowSpellings(t *testing.T) {
	for text, want := range map[string]string{
		`days: [sat, sun], start: "22:00", end: "04:00", timeZone: Europe/Berlin`: "Sat,Sun 22:00-04:00 Europe/Berlin",

		"days: [sa, Sunday, wed]":        "Wed,Sat,Sun 00:00-24:00 UTC",
		"start: 9:00, end: 10pm":         "daily 09:00-22:00 UTC",
		"start: 9:30am, end: 22:00:30":   "daily 09:30-22:00:30 UTC",
		"start: 22:00, end: 24:00":       "daily 22:00-24:00 UTC",
		"start: 22:00, end: 23:59:59":    "daily 22:00-24:00 UTC",
		"timeZone: Local":                "daily 00:00-24:00 Local",
		"start: , end: , timeZone: null": "daily 00:00-24:00 UTC",
	} {
		assert.Equal(t, "["+want+"]", fmt.Sprint(mustParse(t, "windows: [{"+text+"}]").Rules().Windows), text)
	}
}

func TestAKeyWithNoValueKeepsItsDefault(t *testing.T) {
	for _, text := range []string{
		"node:\nrunDir:\nwindows:\nrollouts:\nsentinelCommand:\nsentinelInterval:",
		"actions:\nturns: ~\nlog: null",
		"actions:\n reboot:\n shutdown:\n osVersion:\n timeout:",
		"turns:\n maxUnavailable:\n kured:\n  daemonSet:\nstorage:\n minPeerCopies:\nguard:\n enabled:",
	} {
		assert.Equal(t, Default(), mustParse(t, text), text)
	}
	assert.Equal(t, mustParse(t, "rollouts: [{namespace: a, daemonSet: b}]"),
		mustParse(t, "rollouts: [{namespace: a, daemonSet: b, drain: , skipLabel: , readyTimeout: }]"))
	assert.Empty(t, mustParse(t, `turns: {kured: {daemonSet: ""}}`).Turns.Kured.DaemonSet)
}

func TestAnchorsAndMerges(t *testing.T) {
	want := mustParse(t, `
hooks: {beforeDrain: {command: [a], timeout: 1d}, beforeAction: {command: [a], timeout: 1d}, afterBoot: {command: [b], timeout: 1d}}
drain: {timeout: 1d}
rollouts: [{namespace: n, daemonSet: a, drain: no}, {namespace: n, daemonSet: b, drain: no}]`)
	assert.Equal(t, want, mustParse(t, `
hooks: {beforeDrain: &hook {command: [a], timeout: &day 1d}, beforeAction: *hook, afterBoot: {<<: *hook, command: [b]}}
drain: {timeout: *day}
rollouts: [&first {namespace: n, daemonSet: a, drain: no}, {daemonSet: b, <<: [*first]}]`))
}

func TestEncodingsAndLineEnds(t *testing.T) {
	const text = "# café\nnode: n1\nactions:\n  reboot:\n    - redémarrer\n"
	want := mustParse(t, text)
	for _, end := range []string{"\n", "\r\n", "\r"} {
		saved := strings.ReplaceAll(text, "\n", end)
		assert.Equal(t, want, mustParse(t, saved))
		assert.Equal(t, want, mustParse(t, "\ufeff"+saved))
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(saved)
			require.NoError(t, err)
			assert.Equal(t, want, mustParse(t, wide))
		}
	}
	assert.Equal(t, want, mustParse(t, "---\n# a template's header\n---\n"+text+"---\n"))
}
