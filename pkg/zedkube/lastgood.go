package zedkube

import (
	"bytes"
	"encoding/json"
	"os"

	"github.com/zedkube/zedkube/internal/config"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/host/textfile"
)

// showRunning lets the commands on this host go by what the agent runs, whatever the file says.
func (d *daemon) showRunning(running config.Config) {
	data, _ := json.Marshal(running) // strings, numbers and booleans always encode
	path := config.RunningPath(running.RunDir)
	if err := writeIfChanged(path, data); err != nil {
		_ = os.Remove(path) // the commands then go by the file, and not by an older copy
		d.log.WithError(err).Warn("the running configuration cannot be shown to plan and doctor")
	}
}

// keepLastGood stores what the agent runs, for a start that finds a mistake in the file.
func (d *daemon) keepLastGood(running config.Config) error {
	// The file's folder may be read-only, as in a pod. The copy is then found by what is left of the file.
	if note := config.Note(running); note != nil {
		_ = writeIfChanged(d.File.NotePath(), note)
	} else {
		_ = os.Remove(d.File.NotePath())
	}
	data := d.File.LastGood(running)
	if data == nil {
		return nil
	}
	return writeIfChanged(config.LastGoodPath(running.StateDir), data)
}

// writeIfChanged gives the file the mode 0600, since a configuration may hold secrets.
func writeIfChanged(path string, data []byte) error {
	if old, err := textfile.Read(path, int64(len(data))); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return host.WriteDurably(path, data)
}
