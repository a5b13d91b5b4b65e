package guest

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Boot is what is amiss when a guest is switched on. It lasts until the power is off again.
type Boot struct {
	NoHostName bool
	Clock      time.Time // of the hardware; the zero value is the right time
}

// PowerOn starts QEMU, and does not wait for the boot.
func (n *Node) PowerOn(t *testing.T) {
	t.Helper()
	n.PowerOnWith(t, Boot{})
}

// PowerOnWith is PowerOn with something amiss.
func (n *Node) PowerOnWith(t *testing.T, boot Boot) {
	t.Helper()
	require.True(t, n.IsOff(), "%s is on already", n.Name)
	clock := "utc"
	if !boot.Clock.IsZero() {
		clock = boot.Clock.Format("2006-01-02T15:04:05")
	}
	hardware := []string{"-accel", n.site.Kit.Accelerator, "-m", "1536", "-smp", "2", "-nodefaults", "-display", "none",
		"-rtc", "base=" + clock,
		// The kernel has NVMe built in, and so needs no initrd. What the guest has written reaches this
		// machine's page cache and outlasts QEMU, so only the guest's own cache is lost in a power cut.
		"-drive", "if=none,id=disk,format=raw,cache=unsafe,file=" + n.file("raw"), "-device", "nvme,drive=disk,serial=" + n.Name,
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + n.Name,
		"-device", fmt.Sprintf("virtio-net-pci,netdev=net,romfile=,mac=52:54:00:00:00:%02x", n.number),
		"-device", "virtio-rng-pci", "-device", "i6300esb",
		"-chardev", "file,id=console,append=on,path=" + n.file("console.log"), "-serial", "chardev:console",
		"-monitor", "unix:" + n.file("monitor") + ",server,nowait"}
	n.qemu = startQEMU(append(hardware, n.bootOptions(boot)...))
}

// bootOptions have QEMU load the kernel itself, unless the node has slots and so a bootloader.
func (n *Node) bootOptions(boot Boot) []string {
	// Without random addresses, the emulator can reuse the code that it has translated.
	const forSpeed = "mitigations=off apparmor=0 audit=0 nokaslr norandmaps init_on_alloc=0 tsc=reliable no_timer_check"
	kernelArgs := fmt.Sprintf("root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 net.ifnames=0 %s systemd.unit=multi-user.target systemd.setenv=NODE=%d",
		forSpeed, n.number)
	if !boot.NoHostName {
		kernelArgs += " systemd.hostname=" + n.Name
	}
	if !n.hasSlots {
		return []string{"-kernel", n.site.Kit.Kernel, "-append", kernelArgs}
	}
	return []string{"-smbios", "type=3,serial=" + kernelArgs,
		"-drive", "if=none,id=boot,format=raw,cache=unsafe,file=" + n.file(bootDisk), "-device", "virtio-blk-pci,drive=boot,bootindex=0"}
}

// IsOff reports whether the power is off. It stays on through a reboot.
func (n *Node) IsOff() bool { return n.qemu == nil || n.qemu.hasEnded() }

// AwaitOff waits until the guest has switched itself off.
func (n *Node) AwaitOff(t *testing.T) {
	t.Helper()
	n.site.Await(t, n.Name+" is off", n.IsOff)
	require.NoError(t, n.qemu.err)
}

// CutPower kills QEMU.
func (n *Node) CutPower() {
	if n.qemu != nil {
		n.qemu.kill()
	}
}

// PressPowerButton presses it briefly.
func (n *Node) PressPowerButton(t *testing.T) {
	t.Helper()
	n.monitor(t, "system_powerdown\n")
}

// PressCtrlAltDel presses the keys that often, ten times a second.
func (n *Node) PressCtrlAltDel(t *testing.T, times int) {
	t.Helper()
	n.monitor(t, strings.Repeat("sendkey ctrl-alt-delete 15\n", times))
}

// monitor returns once QEMU has read the commands.
func (n *Node) monitor(t *testing.T, commands string) {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: n.file("monitor")})
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	_, err = io.WriteString(conn, commands)
	require.NoError(t, err)
	require.NoError(t, conn.CloseWrite())
	_, err = io.Copy(io.Discard, conn)
	require.NoError(t, err)
}
