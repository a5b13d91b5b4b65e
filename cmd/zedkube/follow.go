package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cli/render"
	"github.com/zedkube/zedkube/internal/source/control"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

const (
	// reconnectFor outlasts a restart of the agent by systemd or the kubelet.
	reconnectFor   = 20 * time.Second
	reconnectEvery = 100 * time.Millisecond
)

// follow shows the agent's status until done accepts one, and returns that.
func follow(cmd *cobra.Command, o *options, runDir string, done func(ds.DrainStatus) bool) (ds.DrainStatus, error) {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	updates, ended := make(chan *ds.DrainStatus), make(chan error, 1)
	go func() {
		ended <- stream(ctx, runDir, reconnectFor, func(status *ds.DrainStatus) {
			select {
			case updates <- status:
			case <-ctx.Done():
			}
		})
	}()

	out := cmd.OutOrStdout()
	progress, lines := render.NewProgress(out), jsonLines[ds.DrainStatus]{out: out}
	clock := time.NewTicker(time.Second)
	defer clock.Stop()
	var status *ds.DrainStatus
	for {
		select {
		case err := <-ended:
			return ds.DrainStatus{}, err
		case <-clock.C:
		case status = <-updates:
			if status != nil {
				break
			}
			// A reboot can end the agent between publishing Complete and sending it.
			if last, found := readPublished(runDir); found && last.Phase == ds.Complete && done(last.DrainStatus) {
				status = &last.DrainStatus
				break
			}
			progress.Keep()
			o.say(cmd, "The agent has gone; waiting for it to start again.")
		}
		if status == nil {
			continue
		}
		var err error
		if o.json {
			err = lines.write(*status)
		} else {
			err = progress.Show(render.Detect(out), *status)
		}
		if err != nil || done(*status) {
			return *status, err
		}
	}
}

// stream reports each status, and nil when the agent goes. It ends with ctx, or
// when the agent stays away for longer than patience.
func stream(ctx context.Context, runDir string, patience time.Duration, report func(*ds.DrainStatus)) error {
	var lost time.Time
	for {
		err := control.Follow(ctx, runDir, func(status ds.DrainStatus) bool {
			lost = time.Time{}
			report(&status)
			return true
		})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, control.ErrGone) && !errors.Is(err, control.ErrNoAgent):
			return err
		case lost.IsZero():
			lost = time.Now()
			report(nil)
		case time.Since(lost) > patience:
			return fmt.Errorf("%w, and is not back after %s; it carries on from its record when it starts", control.ErrGone, patience)
		}
		pause(ctx, reconnectEvery)
	}
}

// jsonLines writes a line for each value that differs from the one before.
type jsonLines[T any] struct {
	out  io.Writer
	last string
}

func (j *jsonLines[T]) write(value T) error {
	data, err := json.Marshal(value)
	if err != nil || string(data) == j.last {
		return err
	}
	j.last = string(data)
	_, err = fmt.Fprintln(j.out, render.SafeJSON(data))
	return err
}
