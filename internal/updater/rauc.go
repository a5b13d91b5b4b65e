package updater

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/model"
)

// rauc drives the command line of RAUC 1.8 and later.
type rauc struct{ program }

// raucSlot is the part of a slot in the JSON status that the agent reads.
type raucSlot struct {
	name       string
	Device     string `json:"device"`
	State      string `json:"state"` // booted, active for those that belong to the booted one, or inactive
	BootName   string `json:"bootname"`
	MountPoint string `json:"mountpoint"`
	Status     struct {
		Bundle struct {
			Version string `json:"version"`
		} `json:"bundle"`
	} `json:"slot_status"`
}

func (r rauc) Steps() map[model.HostCommand]Step {
	marking := func(mark, slot string) Step {
		return stepOf(func(ctx context.Context, _ model.Run) error { return r.mark(ctx, mark, slot) })
	}
	return map[model.HostCommand]Step{
		model.RunStage:      stepOf(r.install),
		model.RunActivate:   marking("mark-active", "other"),
		model.RunDeactivate: marking("mark-active", "booted"),
		model.RunConfirm:    marking("mark-good", "booted"),
		model.RunMarkGood:   marking("mark-good", "booted"),
		model.RunRollback:   stepOf(r.rollBack),
	}
}

func (rauc) NeedsImage() bool { return true }

// Booted has no version for the factory's slot, nor for a raw slot on a system without a status file.
func (r rauc) Booted(ctx context.Context) (Slot, error) {
	slots, err := r.slots(ctx)
	if err != nil {
		return Slot{}, err
	}
	i := slices.IndexFunc(slots, func(s raucSlot) bool { return s.State == "booted" })
	if i < 0 {
		return Slot{}, errors.New("rauc status shows no booted slot")
	}
	return Slot{Name: slots[i].name, Version: slots[i].Status.Bundle.Version}, nil
}

func (r rauc) Replaces(ctx context.Context, _ string) (mountPoints []string, err error) {
	slots, err := r.slots(ctx)
	slots = slices.DeleteFunc(slots, func(s raucSlot) bool { return s.State == "inactive" })
	for _, slot := range slots {
		if slot.MountPoint != "" {
			mountPoints = append(mountPoints, slot.MountPoint)
		}
	}
	// RAUC shows no mount that goes through a layer such as dm-crypt or UBI, and none at all without its service.
	if len(mountPoints) == 0 && slices.ContainsFunc(slots, func(s raucSlot) bool { return strings.HasPrefix(s.Device, "/dev/") }) {
		return []string{"/"}, nil
	}
	return mountPoints, err
}

// install refuses a bundle of another version, where it can before that overwrites the other slot.
func (r rauc) install(ctx context.Context, run model.Run) error {
	if run.ImagePath == "" {
		return errors.New("RAUC needs a bundle: order the update with an image")
	}
	var bundle struct {
		Version string `json:"version"`
	}
	// The signature is left to install, since the service may have been given another keyring.
	unread := r.query(ctx, &bundle, "info", "--no-verify", run.ImagePath)
	if unread == nil && bundle.Version != run.OSVersion {
		return wrongBundle(bundle.Version, run.OSVersion)
	}
	if _, err := r.call(ctx, "install", run.ImagePath); err != nil || unread == nil {
		return err
	}
	// For a plain bundle, info needs unsquashfs, which many systems lack. The service knows what it has just installed.
	slots, err := r.slots(ctx)
	if err != nil {
		return err
	}
	for _, slot := range slots {
		if slot.State == "inactive" && slot.BootName != "" && bundle.Version != run.OSVersion {
			bundle.Version = slot.Status.Bundle.Version
		}
	}
	if bundle.Version != run.OSVersion {
		return wrongBundle(bundle.Version, run.OSVersion)
	}
	return nil
}

func wrongBundle(has, ordered string) error {
	if has == "" {
		return errors.New("the bundle's manifest has no version")
	}
	return fmt.Errorf("the bundle has the version %q, and not %q", has, ordered)
}

// rollBack goes in the order in which a power cut leaves a slot to boot.
func (r rauc) rollBack(ctx context.Context, _ model.Run) error {
	if err := r.mark(ctx, "mark-active", "other"); err != nil {
		return err
	}
	return r.mark(ctx, "mark-bad", "booted")
}

func (r rauc) mark(ctx context.Context, mark, slot string) error {
	_, err := r.call(ctx, "status", mark, slot)
	return err
}

func (r rauc) slots(ctx context.Context) (slots []raucSlot, err error) {
	var status struct {
		Slots []map[string]raucSlot `json:"slots"` // each has one slot, under its name
	}
	if err := r.query(ctx, &status, "status", "--detailed"); err != nil {
		return nil, err
	}
	for _, named := range status.Slots {
		for name, slot := range named {
			slot.name = name
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// query decodes what a command prints into answer, as json.Unmarshal does.
func (r rauc) query(ctx context.Context, answer any, args ...string) error {
	output, err := r.call(ctx, append(args, "--output-format=json")...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(output), answer); err != nil {
		return fmt.Errorf("the output of rauc %s: %w", args[0], err)
	}
	return nil
}

func (r rauc) call(ctx context.Context, args ...string) (string, error) {
	result, err := r.run(ctx, args...)
	if raucSaysBusy(err) {
		err = busyError{err}
	}
	return result.Stdout, err
}

// raucSaysBusy reports whether RAUC's service is installing, which it goes on with if the agent restarts. It reads the
// message, since the command line has neither an exit code nor JSON for that. Only install starts it with a capital.
func raucSaysBusy(err error) bool {
	return strings.Contains(strings.ToLower(host.LastLines(err)), "already processing a different method")
}
