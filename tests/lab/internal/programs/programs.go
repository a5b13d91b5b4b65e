// Package programs finds, installs or builds the programs of a Kubernetes control plane.
package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/zedkube/zedkube/tests/lab/internal/proc"
)

// The versions here match those in controlplane/go.mod.
const (
	kubernetesMinor   = "34"
	kubernetesVersion = "1." + kubernetesMinor + ".3"
	condaEtcdVersion  = "3.4.16"
)

// The programs' names.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	Scheduler         = "kube-scheduler"
	ControllerManager = "kube-controller-manager"
	Kubectl           = "kubectl"
)

// Paths maps each program's name to its file.
type Paths map[string]string

// Find takes each program from $KUBEBUILDER_ASSETS, else from conda-forge if
// micromamba is on the PATH, else builds it from the Go module in the folder module.
func Find(ctx context.Context, module string, log io.Writer) (Paths, error) {
	paths := Paths{}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		paths.fill(assets)
	}
	if paths.complete() {
		return paths, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("no place for the lab's programs: %w", err)
	}
	cache = filepath.Join(cache, "zedkube-lab")
	if _, err := exec.LookPath("micromamba"); err == nil {
		dir := filepath.Join(cache, "conda-"+kubernetesVersion)
		err := once(ctx, dir, func() error { return install(ctx, dir, log) })
		if err == nil {
			paths.fill(filepath.Join(dir, "bin"))
		}
		if paths.complete() {
			return paths, nil
		}
		_, _ = fmt.Fprintf(log, "conda-forge did not supply the control plane (%v)\n", err)
	}
	dir := filepath.Join(cache, "source-"+kubernetesVersion)
	if err := once(ctx, dir, func() error { return build(ctx, module, dir, log) }); err != nil {
		return nil, fmt.Errorf("build the control plane: %w", err)
	}
	paths.fill(dir)
	if !paths.complete() {
		return nil, fmt.Errorf("%s lacks a program; delete it to build again", dir)
	}
	return paths, nil
}

func names() []string { return []string{Etcd, APIServer, Scheduler, ControllerManager, Kubectl} }

func (p Paths) complete() bool { return len(p) == len(names()) }

// fill adds the missing programs that dir has.
func (p Paths) fill(dir string) {
	for _, name := range names() {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && p[name] == "" {
			p[name] = path
		}
	}
}

// once has create make dir, unless an earlier call finished. Callers in other
// processes wait, and what an interrupted call left is thrown away.
func once(ctx context.Context, dir string, create func() error) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	mark := filepath.Join(dir, "complete")
	if _, err := os.Stat(mark); err == nil {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := create(); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o644)
}

func install(ctx context.Context, dir string, log io.Writer) error {
	_, _ = fmt.Fprintf(log, "Installing Kubernetes %s from conda-forge into %s, once.\n", kubernetesVersion, dir)
	cmd := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge",
		"kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd="+condaEtcdVersion)
	cmd.Stdout = log
	cmd.Stderr = log
	return proc.Run(ctx, cmd)
}

func build(ctx context.Context, module, dir string, log io.Writer) error {
	_, _ = fmt.Fprintf(log, "Building Kubernetes %s into %s, once. This takes several minutes.\n", kubernetesVersion, dir)
	const stamp = " -X k8s.io/component-base/version."
	cmd := exec.Command("go", "build", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-o", dir+string(filepath.Separator),
		"-ldflags=-s -w"+stamp+"gitVersion=v"+kubernetesVersion+stamp+"gitMajor=1"+stamp+"gitMinor="+kubernetesMinor, "tool")
	cmd.Dir = module
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if err := proc.Run(ctx, cmd); err != nil {
		return err
	}
	// Go names a program after its module, go.etcd.io/etcd/server/v3.
	return os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, Etcd))
}
