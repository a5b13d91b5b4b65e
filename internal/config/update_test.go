package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/updater"
)

func TestTheUpdatersProgramHasTwoKeys(t *testing.T) {
	for text, want := range map[string][]string{
		"update: {updater: rauc}":                                 nil,
		"update: {updater: RAUC, raucCommand: [old]}":             {"old"},
		"update: {updater: rauc, raucCommand: [a], command: [b]}": {"b"},
		"update: {updater: mender, raucCommand: [rauc]}":          nil,
		"update: {updater: mender, command: [mender-update]}":     {"mender-update"},
	} {
		cfg := mustParse(t, text)
		assert.Equal(t, want, cfg.Runner().Program, text)
		assert.True(t, cfg.Rules().Commands[model.RunRollback], text)
	}
	_, err := Parse("zedkube.yaml", []byte("update: {updater: unknown}"))
	assert.ErrorContains(t, err, "is not one of "+strings.Join(updater.Names(), ", "))
}

func TestAControllersImageIsLeftToAnUpdaterThatNeedsNone(t *testing.T) {
	assert.True(t, mustParse(t, "actions: {stageUpdate: [stage]}").Rules().IgnoresDeviceImage)
	assert.False(t, mustParse(t, "update: {updater: rauc}").Rules().IgnoresDeviceImage)
	assert.False(t, mustParse(t, "update: {updater: mender}").Rules().IgnoresDeviceImage)
}
