package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zedkube/zedkube/internal/model"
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

// RunConfigured runs one of the configuration's actions or hooks for that node.
func RunConfigured(ctx context.Context, call Command, node string, run model.Run) model.Result {
	call.Env = []string{
		"ZEDKUBE_NODE=" + node, "ZEDKUBE_OPERATION=" + string(run.Operation), "ZEDKUBE_OS_VERSION=" + run.OSVersion, "ZEDKUBE_IMAGE=" + run.ImagePath,
		// From systemd 255, systemctl reboot may restart only user space, which keeps the kernel and the boot ID.
		"SYSTEMCTL_SKIP_AUTO_SOFT_REBOOT=1",
	}
	out, err := Run(ctx, call)
	prefix, callsSystemd := SystemdPrefix(call.Args)
	target := map[model.HostCommand]string{model.RunReboot: "reboot.target", model.RunShutdown: "poweroff.target"}[run.Command]
	if err != nil && !out.Signalled && run.PassesInhibitors && target != "" && callsSystemd {
		// An inhibitor has probably refused it. This is the same orderly stop, without asking logind.
		call.Args = slices.Concat(prefix, []string{"systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", target})
		out, err = Run(ctx, call)
	}
	result := model.Result{Output: out.Stdout, Signalled: out.Signalled}
	if err != nil {
		result.Err = err.Error()
		result.LastLines = LastLines(err)
	}
	return result
}

// SystemdPrefix reports whether an action calls systemd, itself or through on-host.
// The prefix is what stands before that call.
func SystemdPrefix(action []string) (prefix []string, callsSystemd bool) {
	if len(action) > 0 && filepath.Base(action[0]) == "on-host" {
		prefix = action[:1]
	}
	call := action[len(prefix):]
	programs := []string{"systemctl", "reboot", "poweroff", "halt", "shutdown"}
	return prefix, len(call) > 0 && slices.Contains(programs, filepath.Base(call[0]))
}

const (
	maxStdout    = 64 << 10
	maxTailBytes = 1 << 10
	maxTailLines = 5
)

// output keeps a bounded part of what a command prints.
type output struct {
	stdout []byte

	mu   sync.Mutex // guards tail, to which both streams add
	tail []byte
}

func (o *output) addStdout(p []byte) {
	o.stdout = append(o.stdout, p[:min(len(p), maxStdout-len(o.stdout))]...)
	o.addTail(p)
}

func (o *output) addTail(p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = model.Last(append(o.tail, model.Last(p, maxTailBytes)...), maxTailBytes)
}

func (o *output) lastLines() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := strings.FieldsFunc(strings.ToValidUTF8(string(o.tail), "?"), func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSpace(strings.Join(model.Last(lines, maxTailLines), "\n"))
}

// capture reads one stream of a command. os/exec would either wait for a
// background child that holds the pipe, or close it and so kill that child on
// its next write; a delayed reboot is such a child.
type capture struct {
	reader, writer *os.File
	add            func([]byte)
	done           chan struct{} // closed after the last call of add
}

func newCapture(add func([]byte)) (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, add: add, done: make(chan struct{})}
	go c.read()
	return c, nil
}

func (c *capture) Write(p []byte) (int, error) {
	c.add(p)
	return len(p), nil
}

func (c *capture) read() {
	if _, err := io.Copy(c, c.reader); err != nil { // interrupted by finish
		_ = c.reader.SetReadDeadline(time.Time{})
		_, _ = io.CopyN(c, c.reader, int64(c.unread()))
	}
	close(c.done)
	_, _ = io.Copy(io.Discard, c.reader)
	_ = c.reader.Close()
}

// unread is the number of bytes in the pipe.
func (c *capture) unread() (n int) {
	if raw, err := c.reader.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}

// finish returns once everything written so far has been added.
func (c *capture) finish() {
	// While our end is open the reader sees no end of file, so it is the
	// deadline that stops it, and it clears the deadline before it reads on.
	_ = c.reader.SetReadDeadline(time.Unix(1, 0))
	<-c.done
	_ = c.writer.Close()
}
