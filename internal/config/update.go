package config

import (
	"time"

	"github.com/zedkube/zedkube/internal/updater"
)

// Update says how a new version is installed and tried.
type Update struct {
	TrialTimeout Duration `yaml:"trialTimeout"`
	// Updater stands in for each of an update's actions that is not set.
	Updater string   `yaml:"updater"`
	Command []string `yaml:"command"` // how to run the updater's program
	// RAUCCommand is the former name of Command.
	RAUCCommand []string `yaml:"raucCommand"`
}

func defaultUpdate() Update {
	return Update{TrialTimeout: Duration(15 * time.Minute)}
}

func (c *checker) update(u *Update) {
	if u.Updater != "" {
		c.oneOf("update.updater", &u.Updater, updater.Names()...)
	}
	c.command("update.command", u.Command)
	c.command("update.raucCommand", u.RAUCCommand)
}

func (u Update) program() []string {
	if len(u.Command) == 0 && u.Updater == "rauc" {
		return u.RAUCCommand
	}
	return u.Command
}
