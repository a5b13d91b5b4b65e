package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/zedkube/zedkube/tests/lab/internal/cache"
	"github.com/zedkube/zedkube/tests/lab/internal/proc"
	"github.com/zedkube/zedkube/tests/lab/internal/programs"
)

// Kit is all that the guests need from outside their network namespace.
type Kit struct {
	Project     string // the checkout
	Accelerator string // tcg or kvm
	Kernel      string
	Disks       map[OS]string
	Slots       string // the folder with the boot disk and the bundles

	Zedkube, Helm   string // programs for this machine
	Deb, ReleaseDeb string // of this checkout, and of the last release
	Image, Busybox  string // container images, as archives
}

// prepare installs, downloads and builds the kit. What is not cached goes to the folder work.
func prepare(ctx context.Context, work string) (kit Kit, err error) {
	if runtime.GOARCH != "amd64" || os.Geteuid() != 0 {
		return kit, errors.New("the guests need root on amd64: to install Debian, and for a network namespace")
	}
	kit.Project, err = output(ctx, "", "git", "rev-parse", "--show-toplevel")
	if err != nil {
		return kit, err
	}
	if err := installTools(ctx); err != nil {
		return kit, err
	}
	if err := kit.makeSystems(ctx, work); err != nil {
		return kit, err
	}
	if err := kit.buildProduct(ctx, work); err != nil {
		return kit, err
	}
	kit.Accelerator = chooseAccelerator(ctx, kit.Kernel)
	return kit, nil
}

// installTools has apt install the programs that are missing.
func installTools(ctx context.Context) error {
	packageOf := map[string]string{"qemu-system-x86_64": "qemu-system-x86",
		"mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs", "ip": "iproute2", "buildah": "buildah"}
	var missing []string
	for program, name := range packageOf {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	announce("Installing %s.", strings.Join(missing, ", "))
	const script = `apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends debian-archive-keyring "$@"`
	return run(ctx, "", append([]string{"sh", "-c", script, "sh"}, missing...)...)
}

// makeSystems fills in the kernel, the disks, the slots and the pods' image.
func (k *Kit) makeSystems(ctx context.Context, work string) error {
	module := filepath.Join(k.Project, "tests", "controlplane")
	if _, err := programs.Find(ctx, module, os.Stderr); err != nil {
		return err
	}
	kubelet, err := programs.Kubelet(ctx, module, os.Stderr)
	if err != nil {
		return err
	}
	var bookworm, trixie string
	var installs errgroup.Group
	installs.Go(func() (err error) {
		bookworm, err = debian(ctx, Bookworm)
		return err
	})
	installs.Go(func() (err error) {
		trixie, err = debian(ctx, Trixie)
		return err
	})
	if err := installs.Wait(); err != nil {
		return err
	}
	k.Kernel = filepath.Join(trixie, "vmlinuz")
	k.Disks = map[OS]string{}
	for system, root := range map[OS]string{Bookworm: bookworm, Trixie: trixie} {
		if k.Disks[system], err = disk(ctx, root, trixie, kubelet); err != nil {
			return err
		}
	}
	if k.Slots, err = slots(ctx, bookworm, k.Kernel, kubelet); err != nil {
		return err
	}

	k.Busybox = filepath.Join(work, "busybox.tar")
	return withBuildah(ctx, "", work, `
		container=$(buildah from scratch)
		buildah copy --quiet "$container" "$1/usr/bin/busybox" /bin/busybox
		# It is the sandbox image too, so it waits, and ends on SIGTERM.
		buildah config --entrypoint '["/bin/busybox", "sh", "-c", "trap exit TERM; /bin/busybox sleep 9999d & wait"]' "$container"
		buildah commit --quiet "$container" "docker-archive:$2:`+BusyboxImage+`"`, trixie, k.Busybox)
}

// buildProduct builds the deb and the image with the targets that a user runs.
func (k *Kit) buildProduct(ctx context.Context, work string) (err error) {
	announce("Building the deb and the image.")
	k.Zedkube = filepath.Join(k.Project, "bin", "zedkube")
	k.Deb = filepath.Join(work, "zedkube.deb")
	k.Image = filepath.Join(work, "zedkube.tar")
	err = withBuildah(ctx, k.Project, work, `
		make dist image ARCHES=amd64 ARCH=amd64 ENGINE=buildah IMAGE=localhost/zedkube:latest
		cp dist/*_amd64.deb "$1"
		buildah push --quiet localhost/zedkube:latest "docker-archive:$2:localhost/zedkube:latest"`, k.Deb, k.Image)
	if err != nil {
		return err
	}
	helmDir, err := output(ctx, k.Project, ".ci/tool", "--dir", "helm")
	if err != nil {
		return err
	}
	k.Helm = filepath.Join(helmDir, "helm")
	k.ReleaseDeb, err = releaseDeb(ctx, k.Project, os.Getenv("RELEASE"))
	return err
}

// releaseDeb builds the package of an earlier commit, with that commit's own Makefile.
func releaseDeb(ctx context.Context, project, commit string) (string, error) {
	if commit == "" {
		return "", errors.New("$RELEASE does not name the last release: run make test-nodes")
	}
	dir, err := cache.Folder(ctx, "release-"+commit, func(dir string) error {
		announce("Building the deb of %s in %s, once.", commit, dir)
		return run(ctx, project, "sh", "-ec", `
			mkdir -p "$2/source"
			git archive "$1" | tar -x -C "$2/source"
			make -C "$2/source" dist ARCHES=amd64 VERSION=0.0.0~0
			mv "$2"/source/dist/*_amd64.deb "$2/zedkube.deb"
			rm -r "$2/source"`, "sh", commit, dir)
	})
	return filepath.Join(dir, "zedkube.deb"), err
}

// withBuildah runs a script whose images go to the folder work, and not to the machine's own store.
func withBuildah(ctx context.Context, dir, work, script string, args ...string) error {
	storage := filepath.Join(work, "storage.conf")
	settings := fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%[1]s/images'\nrunroot = '%[1]s/containers'\n", work)
	if err := os.WriteFile(storage, []byte(settings), 0o644); err != nil {
		return err
	}
	command := []string{"env", "CONTAINERS_STORAGE_CONF=" + storage, "BUILDAH_ISOLATION=chroot", "sh", "-ec", script, "sh"}
	return run(ctx, dir, append(command, args...)...)
}

func announce(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func run(ctx context.Context, dir string, args ...string) error {
	_, err := output(ctx, dir, args...)
	return err
}

// output runs a program on this machine, and returns all that it has printed.
func output(ctx context.Context, dir string, args ...string) (string, error) {
	var printed strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Stdout = &printed
	cmd.Stderr = &printed
	if err := proc.Run(ctx, cmd); err != nil {
		return printed.String(), fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, printed.String())
	}
	return strings.TrimSpace(printed.String()), nil
}
