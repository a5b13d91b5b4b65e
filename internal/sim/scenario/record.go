package scenario

import (
	"os"
	"path/filepath"
)

// useRecord starts the agent anew on a stored record, as after an upgrade.
func (r *run) useRecord(name string) error {
	data, err := os.ReadFile(filepath.Join("testdata", "records", name))
	if err != nil {
		return err
	}
	r.reconfigured = true
	return r.host.SetRecord(data)
}
