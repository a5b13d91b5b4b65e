// Command demo reboots a node in the lab while its peers rebuild from it, and
// shows what zedkube waits for.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/zedkube/zedkube/tests/lab"
)

func main() {
	flags := flag.NewFlagSet(os.Args[0], flag.ExitOnError) // KubeVirt's client adds flags to the global set
	picture := flags.String("svg", "", "also draw the run's output to this `file`")
	_ = flags.Parse(os.Args[1:]) // it exits on an error
	err := run(*picture)
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "\nInterrupted. The lab is taken down.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(picture string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	out := &screen{out: os.Stdout, color: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == ""}
	if err := lab.Run(ctx, os.Stderr, func(t lab.T) { play(t, out) }); err != nil || picture == "" {
		return err
	}
	return os.WriteFile(picture, []byte(draw(out.lines)), 0o644)
}
