package guest

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zedkube/zedkube/tests/lab/internal/cache"
)

// OS is a release of Debian.
type OS string

// The two differ in how a reboot can be refused.
const (
	Bookworm OS = "bookworm" // systemd 252, where root ignores inhibitors
	Trixie   OS = "trixie"   // systemd 257, where root obeys them, and which has soft reboots
)

// overlay holds the files that make a Debian system a node of the lab.
//
//go:embed overlay
var overlay embed.FS

const (
	packages = "systemd,systemd-sysv,dbus,udev,kmod,procps,iproute2,busybox-static,e2fsprogs," +
		"containerd,runc,containernetworking-plugins,nut-server,nut-client,dnsmasq-base,rauc,rauc-service,grub-common"
	// Every guest runs Trixie's kernel, because Bookworm's has no driver for QEMU's watchdog.
	kernelPackages = "linux-image-cloud-amd64,tiny-initramfs"
	// Bookworm's RAUC signs the bundles, since the newer one reads what the older writes.
	bundlePackages = "grub-pc-bin,fdisk,openssl,squashfs-tools"
)

// idleUnits would only take the emulator's time.
const idleUnits = "apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer " +
	"getty@.service serial-getty@.service getty-static.service systemd-pstore.service grub-common.service grub2-common.service"

// debian returns the root of a cached, unconfigured system.
func debian(ctx context.Context, system OS) (string, error) {
	include := packages + "," + map[OS]string{Bookworm: bundlePackages, Trixie: kernelPackages}[system]
	dir, err := cache.Folder(ctx, fmt.Sprintf("%s-%s", system, digest(include)), func(dir string) error {
		announce("Installing Debian %s into %s, once.", system, dir)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return run(ctx, "", "mmdebstrap", "--quiet", "--variant=minbase", "--dpkgopt=force-unsafe-io", "--include="+include,
			string(system), filepath.Join(dir, "root"), "http://deb.debian.org/debian")
	})
	return filepath.Join(dir, "root"), err
}

// disk returns a cached ext4 image of the system at root, with the modules of kernelRoot and the kubelet.
func disk(ctx context.Context, root, kernelRoot, kubelet string) (string, error) {
	files, err := fs.Sub(overlay, "overlay")
	if err != nil {
		return "", err
	}
	contents, err := readAll(files)
	if err != nil {
		return "", err
	}
	const script = `
		cp -a "$1" root
		cp -a "$2/usr/lib/modules" root/usr/lib/
		cp -r overlay/. root/
		cp "$3" root/usr/local/bin/kubelet
		rm -f root/etc/hostname
		: >root/etc/machine-id # so that each guest makes its own, and no boot counts as a first boot
		for unit in ` + idleUnits + `; do ln -sf /dev/null "root/etc/systemd/system/$unit"; done
		rm -f root/etc/systemd/system/*.wants/nut*
		mke2fs -q -t ext4 -d root disk.raw 4G
		rm -r root overlay`
	dir, err := cache.Folder(ctx, "disk-"+digest(root, kernelRoot, kubelet, script, contents), func(dir string) error {
		announce("Making a guest's disk in %s, once.", dir)
		if err := os.CopyFS(filepath.Join(dir, "overlay"), files); err != nil {
			return err
		}
		return run(ctx, dir, "sh", "-ec", script, "sh", root, kernelRoot, kubelet)
	})
	return filepath.Join(dir, "disk.raw"), err
}

// readAll joins the names and contents of all files.
func readAll(files fs.FS) (string, error) {
	var all strings.Builder
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		fmt.Fprintln(&all, path, string(content))
		return err
	})
	return all.String(), err
}

// digest names a cache entry after all that goes into it.
func digest(inputs ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return fmt.Sprintf("%x", sum[:5])
}
