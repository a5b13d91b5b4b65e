// Package proc starts programs that cannot outlive the process that started them.
package proc

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// Process is a running program, in a process group of its own.
type Process struct {
	cmd    *exec.Cmd
	endAll func()
	done   chan struct{}
	err    error // set before done is closed
}

// Start runs cmd. A guard leads its process group and reads a pipe that only we
// hold, so the program and its children end even if we get SIGKILL.
func Start(cmd *exec.Cmd) (*Process, error) {
	guard := exec.Command("sh", "-c", "read -r _; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, fmt.Errorf("start a guard for %s: %w", cmd.Path, err)
	}
	p := &Process{cmd: cmd, done: make(chan struct{}), endAll: sync.OnceFunc(func() { endGroup(guard, lifeline) })}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	if err := cmd.Start(); err != nil {
		p.endAll()
		return nil, err
	}
	go func() {
		p.err = cmd.Wait()
		p.endAll()
		close(p.done)
	}()
	return p, nil
}

// endGroup signals before it reaps the guard, so the group's ID cannot have been reused.
func endGroup(guard *exec.Cmd, lifeline io.Closer) {
	_ = syscall.Kill(-guard.Process.Pid, syscall.SIGKILL)
	_ = lifeline.Close()
	_ = guard.Wait()
}

// Run runs cmd until it exits or ctx ends.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return ctx.Err()
	}
}

// PID is the program's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Terminate sends SIGTERM to the program alone.
func (p *Process) Terminate() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }

// Kill ends the program and its children at once, and waits for it.
func (p *Process) Kill() {
	p.endAll()
	<-p.done
}

// ExitCode waits for the program and returns its exit code, or -1 after a signal.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}
