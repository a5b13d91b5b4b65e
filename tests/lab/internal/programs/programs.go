// Package programs finds, installs or builds the programs of a Kubernetes cluster.
package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zedkube/zedkube/tests/lab/internal/cache"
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
	if _, err := exec.LookPath("micromamba"); err == nil {
		dir, err := cache.Folder(ctx, "conda-"+kubernetesVersion, func(dir string) error {
			return install(ctx, dir, log, "kubernetes-server="+kubernetesVersion, "kubernetes-client="+kubernetesVersion, "etcd="+condaEtcdVersion)
		})
		if err == nil {
			paths.fill(filepath.Join(dir, "bin"))
		}
		if paths.complete() {
			return paths, nil
		}
		_, _ = fmt.Fprintf(log, "conda-forge did not supply the control plane (%v)\n", err)
	}
	dir, err := cache.Folder(ctx, "source-"+kubernetesVersion, func(dir string) error { return buildControlPlane(ctx, module, dir, log) })
	if err != nil {
		return nil, fmt.Errorf("build the control plane: %w", err)
	}
	paths.fill(dir)
	if !paths.complete() {
		return nil, fmt.Errorf("%s lacks a program; delete it to build again", dir)
	}
	return paths, nil
}

// Kubelet returns the kubelet's file, from conda-forge or else from the same module.
func Kubelet(ctx context.Context, module string, log io.Writer) (string, error) {
	if _, err := exec.LookPath("micromamba"); err == nil {
		dir, err := cache.Folder(ctx, "conda-kubelet-"+kubernetesVersion, func(dir string) error {
			return install(ctx, dir, log, "kubernetes-node="+kubernetesVersion)
		})
		if err == nil {
			return filepath.Join(dir, "bin", "kubelet"), nil
		}
		_, _ = fmt.Fprintf(log, "conda-forge did not supply the kubelet (%v)\n", err)
	}
	dir, err := cache.Folder(ctx, "source-kubelet-"+kubernetesVersion, func(dir string) error {
		return build(ctx, module, dir, log, "k8s.io/kubernetes/cmd/kubelet")
	})
	return filepath.Join(dir, "kubelet"), err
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

func install(ctx context.Context, dir string, log io.Writer, packages ...string) error {
	_, _ = fmt.Fprintf(log, "Installing Kubernetes %s from conda-forge into %s, once.\n", kubernetesVersion, dir)
	cmd := exec.Command("micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge")
	cmd.Args = append(cmd.Args, packages...)
	cmd.Stdout = log
	cmd.Stderr = log
	return proc.Run(ctx, cmd)
}

func buildControlPlane(ctx context.Context, module, dir string, log io.Writer) error {
	const commands = "k8s.io/kubernetes/cmd/"
	err := build(ctx, module, dir, log, "go.etcd.io/etcd/server/v3", commands+APIServer, commands+Scheduler, commands+ControllerManager, commands+Kubectl)
	if err != nil {
		return err
	}
	// Go names a program after its module.
	return os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, Etcd))
}

func build(ctx context.Context, module, dir string, log io.Writer, packages ...string) error {
	_, _ = fmt.Fprintf(log, "Building Kubernetes %s into %s, once. This takes several minutes.\n", kubernetesVersion, dir)
	const stamp = " -X k8s.io/component-base/version."
	cmd := exec.Command("go", "build", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-o", dir+string(filepath.Separator),
		"-ldflags=-s -w"+stamp+"gitVersion=v"+kubernetesVersion+stamp+"gitMajor=1"+stamp+"gitMinor="+kubernetesMinor)
	cmd.Args = append(cmd.Args, packages...)
	cmd.Dir = module
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return proc.Run(ctx, cmd)
}
