package guest

import (
	"context"
	"strings"
	"time"
)

// chooseAccelerator returns kvm only once a kernel has run under it. On some virtual
// machines /dev/kvm opens, and its guests never start.
func chooseAccelerator(ctx context.Context, kernel string) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// With no disk, a kernel that has started panics, which ends QEMU.
	console, err := output(ctx, "", "qemu-system-x86_64", "-accel", "kvm", "-m", "256", "-nodefaults", "-display", "none",
		"-serial", "stdio", "-no-reboot", "-kernel", kernel, "-append", "console=ttyS0 panic=-1")
	if err == nil && strings.Contains(console, "Unable to mount root fs") {
		return "kvm"
	}
	announce("KVM does not work here, so the guests are emulated.")
	return "tcg"
}
