package updater

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// raucBusy is the answer of RAUC's service while it installs, which it goes on with if the agent restarts.
const raucBusy = "Already processing a different method"

// rauc drives the command line of RAUC 1.8.
type rauc struct {
	program []string
	timeout time.Duration
	root    string // of the files that have the version of a slot without one
}

// raucSlot is the part of a slot in the JSON status that the agent reads.
type raucSlot struct {
	State    string `json:"state"`
	BootName string `json:"bootname"`
	Status   struct {
		Bundle struct {
			Version string `json:"version"`
		} `json:"bundle"`
	} `json:"slot_status"`
}

// killedError is a command that someone else has killed.
type killedError struct{ error }

func (k killedError) Unwrap() error { return k.error }

func (r rauc) run(ctx context.Context, run model.Run) model.Result {
	output, err := r.do(ctx, run)
	result := resultOf(output, err)
	_, result.Signalled = errors.AsType[killedError](err)
	result.Transient = strings.Contains(result.LastLines, raucBusy)
	return result
}

func (r rauc) do(ctx context.Context, run model.Run) (output string, err error) {
	switch run.Command {
	case model.RunOSVersion:
		return r.bootedVersion(ctx)
	case model.RunStage:
		return "", r.install(ctx, run)
	case model.RunActivate:
		return r.call(ctx, "status", "mark-active", "other")
	case model.RunDeactivate:
		return r.call(ctx, "status", "mark-active", "booted")
	case model.RunConfirm, model.RunMarkGood:
		return r.call(ctx, "status", "mark-good", "booted")
	case model.RunRollback:
		// In this order, a power cut between the two leaves a slot to boot.
		if _, err := r.call(ctx, "status", "mark-active", "other"); err != nil {
			return "", err
		}
		return r.call(ctx, "status", "mark-bad", "booted")
	}
	return "", fmt.Errorf("RAUC has no %s", run.Command)
}

func (r rauc) call(ctx context.Context, args ...string) (string, error) {
	result, err := host.Run(ctx, host.Command{Args: slices.Concat(r.program, args), Timeout: r.timeout})
	if result.Signalled {
		err = killedError{err}
	}
	return result.Stdout, err
}

func (r rauc) slots(ctx context.Context) (slots []raucSlot, err error) {
	output, err := r.call(ctx, "status", "--detailed", "--output-format=json")
	if err != nil {
		return nil, err
	}
	var status struct {
		Slots []map[string]raucSlot `json:"slots"` // each has one slot, under its name
	}
	if err := json.Unmarshal([]byte(output), &status); err != nil {
		return nil, fmt.Errorf("the output of rauc status: %w", err)
	}
	for _, named := range status.Slots {
		for _, slot := range named {
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// bootedVersion falls back on the files for a slot that no bundle has written, such as the factory's.
func (r rauc) bootedVersion(ctx context.Context) (string, error) {
	slots, err := r.slots(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(slots, func(s raucSlot) bool { return s.State == "booted" })
	if i < 0 {
		return "", errors.New("rauc status shows no booted slot")
	}
	if version := slots[i].Status.Bundle.Version; version != "" {
		return version, nil
	}
	return versionInFiles(r.root)
}

// install also refuses a bundle of another version, which would otherwise fail only after a drain and a reboot.
func (r rauc) install(ctx context.Context, run model.Run) error {
	if run.ImagePath == "" {
		return errors.New("RAUC needs a bundle: order the update with an image")
	}
	if _, err := r.call(ctx, "install", run.ImagePath); err != nil {
		return err
	}
	slots, err := r.slots(ctx)
	if err != nil {
		return err
	}
	var installed []string
	for _, slot := range slots {
		if version := slot.Status.Bundle.Version; slot.State == "inactive" && slot.BootName != "" && version != "" {
			installed = append(installed, version)
		}
	}
	if len(installed) == 0 { // after the boot, nothing would tell its slot from the old one
		return errors.New("the bundle's manifest has no version")
	}
	if !slices.Contains(installed, run.OSVersion) {
		return fmt.Errorf("the bundle has the version %q, and not %q", installed[0], run.OSVersion)
	}
	return nil
}
