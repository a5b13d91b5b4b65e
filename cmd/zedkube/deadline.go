package main

import (
	"errors"

	"github.com/zedkube/zedkube/internal/cli/battery"
)

// A UPS's script powers the node off by other means after exitError. It must not after either of these.
const (
	exitCalledOff  exitCode = 4
	exitNotStopped exitCode = 5
)

// exitCodeOf returns the code for an error that is not a mistake in the command line.
func exitCodeOf(err error) exitCode {
	switch {
	case errors.Is(err, battery.ErrCalledOff):
		return exitCalledOff
	case errors.Is(err, battery.ErrNotStopped):
		return exitNotStopped
	}
	return exitError
}
