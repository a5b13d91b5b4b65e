// Package host is the agent's contact with its machine: commands, the boot ID,
// durable files and systemd.
package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run, without a shell.
type Command struct {
	Args    []string
	Env     []string      // NAME=value, added to the agent's own environment
	Timeout time.Duration // 0: only the context ends it
}

// Result is what a command left behind, whether or not it succeeded.
type Result struct {
	Stdout   string // the first 64 KiB
	ExitCode int    // -1 if it did not start, or a signal ended it
	// Signalled is set when a signal that Run did not send ended the command,
	// as when the host goes down under it.
	Signalled bool
}

// Run runs c and returns an error unless it exits with 0. On a timeout or a
// cancellation its whole process group is killed, and the error wraps the
// context's. What a finished command leaves in the background runs on.
func Run(ctx context.Context, c Command) (Result, error) {
	result := Result{ExitCode: -1}
	if len(c.Args) == 0 {
		return result, errors.New("the command is empty")
	}
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout,
			fmt.Errorf("timed out after %s: %w", c.Timeout, context.DeadlineExceeded))
		defer cancel()
	}

	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Env = append(environ(), c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	killed := false // Wait returns after Cancel does, so this needs no lock
	cmd.Cancel = func() error {
		killed = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}

	var out output
	err := runCapturing(cmd, &out)
	result.Stdout = string(out.stdout)
	if cmd.ProcessState == nil {
		return result, fmt.Errorf("cannot run %s: %w", c.Args[0], err)
	}
	result.ExitCode = cmd.ProcessState.ExitCode()
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case result.ExitCode == 0:
		return result, nil
	case killed && status.Signal() == syscall.SIGKILL:
		err = context.Cause(ctx)
	default:
		result.Signalled = status.Signaled()
	}
	return result, &failure{fmt.Errorf("%s: %w", c.Args[0], err), strings.ReplaceAll(out.lastLines(), "\n", " | ")}
}

// failure keeps a command's output out of its error's text, which may leave the host.
type failure struct {
	error
	lastLines string
}

func (f *failure) Unwrap() error { return f.error }

// LastLines returns the end of what the command behind one of Run's errors has printed, or "".
func LastLines(err error) string {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.lastLines
	}
	return ""
}

// environ is the environment for a child of the agent. It lacks the variables
// with which the child could speak to systemd in the agent's name.
func environ() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "NOTIFY_SOCKET=") || strings.HasPrefix(v, "WATCHDOG_")
	})
}

func runCapturing(cmd *exec.Cmd, out *output) error {
	stdout, err := newCapture(out.addStdout)
	if err != nil {
		return err
	}
	defer stdout.finish()
	stderr, err := newCapture(out.addTail)
	if err != nil {
		return err
	}
	defer stderr.finish()
	cmd.Stdout = stdout.writer
	cmd.Stderr = stderr.writer

	// Pdeathsig fires when the starting thread ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}
