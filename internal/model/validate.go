package model

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const maxVersionLength = 256

// Validate refuses an operator's request whose parts do not go together.
func (r Request) Validate() error {
	switch {
	case r.Overrides.WithoutAPI && r.Operation != ds.Reboot && r.Operation != ds.Shutdown:
		return fmt.Errorf("the %s needs the API; --without-api is for reboot and shutdown", r.Name())
	case r.Purpose != "" && (r.Operation != ds.Drain || r.Purpose != Maintenance && r.Purpose != Retirement):
		return fmt.Errorf("the %s cannot have the purpose %.40q", r.Operation, r.Purpose)
	case r.Deadline != 0 && r.Operation != ds.Shutdown:
		return errors.New("only a shutdown takes a deadline")
	case r.Deadline < 0:
		return errors.New("the deadline is in the past")
	case r.Version != "" && r.Operation != ds.Update:
		return errors.New("only an update takes a version")
	case r.Version == "" && r.Operation == ds.Update:
		return errors.New("an update needs a version")
	case utf8.RuneCountInString(r.Version) > maxVersionLength:
		return fmt.Errorf("the version is longer than %d characters", maxVersionLength)
	case !utf8.ValidString(r.Version) || strings.ContainsFunc(r.Version, unicode.IsControl) || strings.TrimSpace(r.Version) != r.Version:
		// No node could ever be found to run it, so the update would fail only after a reboot.
		return fmt.Errorf("the version %q has a control character, or a space at one end", r.Version)
	}
	return nil
}

// Name is what messages call the request: its purpose if it has one, and else its operation.
func (r Request) Name() string {
	if r.Purpose != "" {
		return string(r.Purpose)
	}
	return string(r.Operation)
}
