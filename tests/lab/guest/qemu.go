package guest

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/zedkube/zedkube/tests/lab/internal/proc"
)

// qemu is a machine from its power-on to its power-off. Each of its boots gets a new process:
// in the old one, loading the kernel over code that the emulator has translated takes most of a minute.
type qemu struct {
	cancel context.CancelFunc
	ended  chan struct{}
	err    error // set before ended is closed
}

func startQEMU(options []string) *qemu {
	ctx, cancel := context.WithCancel(context.Background())
	q := &qemu{cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(q.ended)
		for reboots := true; reboots; {
			reboots, q.err = runOneBoot(ctx, options)
		}
	}()
	return q
}

// runOneBoot returns when the guest resets itself or powers off, and tells which it was.
func runOneBoot(ctx context.Context, options []string) (reboots bool, err error) {
	var events strings.Builder
	cmd := exec.Command("qemu-system-x86_64", append([]string{"-no-reboot", "-qmp", "stdio"}, options...)...)
	cmd.Stdout = &events
	cmd.Stderr = &events
	commands, err := cmd.StdinPipe()
	if err != nil {
		return false, err
	}
	// QEMU sends events after this command, and for as long as its input stays open.
	if _, err := io.WriteString(commands, `{"execute": "qmp_capabilities"}`); err != nil {
		return false, err
	}
	if err := proc.Run(ctx, cmd); err != nil {
		return false, fmt.Errorf("QEMU: %w\n%s", err, events.String())
	}
	return strings.Contains(events.String(), `"reason": "guest-reset"`), nil
}

func (q *qemu) hasEnded() bool {
	select {
	case <-q.ended:
		return true
	default:
		return false
	}
}

// kill ends the process with SIGKILL, and waits for it.
func (q *qemu) kill() {
	q.cancel()
	<-q.ended
}
