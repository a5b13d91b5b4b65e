package config

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
)

// Update says how a new version is installed and tried.
type Update struct {
	TrialTimeout Duration `yaml:"trialTimeout"`
	// Updater stands in for each of an update's actions that is not set.
	Updater     string   `yaml:"updater"`
	RAUCCommand []string `yaml:"raucCommand"`
}

func defaultUpdate() Update {
	return Update{TrialTimeout: Duration(15 * time.Minute), RAUCCommand: []string{"rauc"}}
}

func (c *checker) update(u *Update) {
	if u.Updater != "" {
		c.oneOf("update.updater", &u.Updater, string(ByRAUC))
	}
	c.command("update.raucCommand", u.RAUCCommand)
	if u.Updater == string(ByRAUC) && len(u.RAUCCommand) == 0 {
		c.fail("update.raucCommand", "it is empty, but update.updater is rauc")
	}
}

// BuiltIn is what carries out an action for which no command is configured.
type BuiltIn string

// The built-in ways.
const (
	ByRAUC  BuiltIn = "rauc"
	ByFiles BuiltIn = "files" // the version is in /etc/os-version or os-release
)

// builtIn returns what stands in for a command that is not set, or "".
func (u Update) builtIn(command model.HostCommand) BuiltIn {
	switch command {
	case model.RunOSVersion, model.RunStage, model.RunActivate, model.RunDeactivate, model.RunConfirm, model.RunRollback, model.RunMarkGood:
		if u.Updater != "" {
			return BuiltIn(u.Updater)
		}
	}
	if command == model.RunOSVersion {
		return ByFiles
	}
	return ""
}
