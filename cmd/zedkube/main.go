// Zedkube defers a node's reboot, shutdown or update until the node is drained.
// This package holds its commands and flags, and no decisions.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zedkube/zedkube/internal/cluster"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// version is set by the linker.
var version string

// exitCode ends a command that has already said all there is to say.
type exitCode int

const (
	exitOK exitCode = iota
	exitError
	exitUsage
	exitBlocked
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	cluster.Quiet()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(int(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)))
}

func execute(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) exitCode {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)
	// Whatever fails before a command starts is a mistake in its arguments.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	if started {
		_, _ = fmt.Fprintln(errOut, "zedkube:", plain.Line(err.Error()))
		if _, usage := errors.AsType[usageError](err); !usage {
			return exitError
		}
	} else { // cobra's suggestions take several lines
		_, _ = fmt.Fprintln(errOut, "zedkube:", plain.Line(strings.Join(strings.Fields(err.Error()), " ")))
	}
	_, _ = fmt.Fprintf(errOut, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

// noNode refuses arguments, which people give to name a node.
func noNode(hint string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s takes no argument such as %q: %s", cmd.Name(), args[0], hint)
		}
		return nil
	}
}

func newRoot() *cobra.Command {
	o := &options{}
	root := &cobra.Command{
		Use:   "zedkube",
		Short: "Reboot, shut down and update a Kubernetes node without hurting its VMs or its data",
		Long: `zedkube defers a reboot, shutdown or update until the node is drained.

Exit codes: 0 done or safe, 1 error, 2 usage, 3 blocked.`,
		Example: `  zedkube plan      # is it safe to reboot this node?
  zedkube reboot    # drain it, then reboot
  zedkube status    # why is it still waiting?`,
		Version:       release(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	// Set no template here: running one makes the linker keep every method, at a cost of several MiB of memory.
	o.addConfig(root)
	root.AddCommand(newPlan(o), newStatus(o), newReboot(o), newShutdown(o), newDrain(o), newRollout(o), newCancel(o),
		newRelease(o), newHistory(o), newDoctor(o), newRun(o), newGuard(o), newVersion(o))
	return root
}
