package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zedkube/zedkube/internal/model"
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
	_, err := Parse("zedkube.yaml", []byte("update: {updater: swupdate}"))
	assert.ErrorContains(t, err, "is not one of mender, rauc")
}
