package guard

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/godbus/dbus/v5"
)

// keeper is a transient unit that removes the drop-ins when the agent is gone.
// It runs cat on a pipe of which only the agent has the other end, and cleans up
// in ExecStopPost, however cat ends. A child process would not do: it is killed
// along with the agent's unit or pod.
type keeper struct {
	input, output *os.File // our ends of its standard streams
	files         []string
}

// property and command have the shapes that StartTransientUnit takes.
type property struct {
	Name  string
	Value dbus.Variant
}

type command struct {
	Path          string
	Args          []string
	IgnoreFailure bool
}

type auxiliaryUnit struct {
	Name       string
	Properties []property
}

// onPath runs a program from the host's PATH, which older systemd will not search itself.
func onPath(args ...string) command {
	c := command{Path: "/usr/bin/env", Args: []string{"env"}, IgnoreFailure: true}
	for _, arg := range args {
		c.Args = append(c.Args, strings.ReplaceAll(arg, "$", "$$")) // systemd expands variables
	}
	return c
}

func startKeeper(ctx context.Context, bus *dbus.Conn, unit string, files []string) (*keeper, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		closeAll(stdin, input)
		return nil, err
	}
	k := &keeper{input: input, output: output, files: files}

	err = bus.Object(systemdName, systemdPath).CallWithContext(ctx, systemdManager+".StartTransientUnit", 0, unit, "fail", []property{
		{"Description", dbus.MakeVariant("Lift zedkube's reboot guard when the agent ends")},
		{"DefaultDependencies", dbus.MakeVariant(false)}, // start at once, also early in the boot
		{"StandardInputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(stdin.Fd()))},
		{"StandardOutputFileDescriptor", dbus.MakeVariant(dbus.UnixFD(stdout.Fd()))},
		// By default errors follow the output, whose reader may be dead by then.
		{"StandardError", dbus.MakeVariant("journal")},
		{"ExecStart", dbus.MakeVariant([]command{onPath("cat")})},
		{"ExecStopPost", dbus.MakeVariant([]command{
			onPath(append([]string{"rm", "-f", "--"}, files...)...),
			onPath("systemctl", "daemon-reload"),
		})},
	}, []auxiliaryUnit{}).Err
	closeAll(stdin, stdout) // the unit has its own copies
	if err != nil {
		k.dismiss()
		return nil, fmt.Errorf("start the keeper %s: %w", unit, err)
	}
	if err := k.ping(ctx); err != nil {
		k.dismiss()
		return nil, err
	}
	return k, nil
}

// ping proves that the keeper runs and reads our pipe.
func (k *keeper) ping(ctx context.Context) error {
	defer context.AfterFunc(ctx, k.dismiss)()
	echo := []byte{'\n'}
	_, err := k.input.Write(echo)
	if err == nil {
		_, err = k.output.Read(echo)
	}
	if err != nil {
		return fmt.Errorf("the keeper unit does not answer: %w", err)
	}
	return nil
}

// inForce is false once the keeper, or anyone else, has removed the drop-ins.
func (k *keeper) inForce() bool {
	_, err := os.Stat(k.files[0])
	return err == nil
}

// dismiss does what the agent's death would do.
func (k *keeper) dismiss() {
	closeAll(k.input, k.output)
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}
