package kube

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// OwnKubeconfig is where a node keeps a kubeconfig that is meant for the agent.
const OwnKubeconfig = "/etc/zedkube/kubeconfig"

// locate returns where the credentials are, and a fingerprint that changes with them.
func (c *Connection) locate() (source, fingerprint string, err error) {
	if c.path != "" {
		fingerprint, err = fingerprintOf(c.path)
		return c.path, fingerprint, err
	}
	if c.oneSite && c.loaded.source != "" {
		return c.loaded.source, fingerprintOfList(c.loaded.source), nil
	}
	if list := os.Getenv("KUBECONFIG"); list != "" {
		return list, fingerprintOfList(list), nil
	}
	if c.context == "" && os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		return inCluster, "", nil
	}
	places := usualPlaces(home(), c.context != "")
	for _, path := range places {
		if fingerprint, err := fingerprintOf(path); err == nil {
			return path, fingerprint, nil
		}
	}
	return "", "", fmt.Errorf("no kubeconfig in %s; set the key kubeconfig", strings.Join(places, ", "))
}

// usualPlaces lists the kubeconfigs to try, in order. Named contexts are kubectl's, so its file then comes first.
func usualPlaces(home string, namedContext bool) []string {
	node := []string{OwnKubeconfig, "/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml", "/run/.kube/k3s/k3s.yaml"}
	// Only root can read kubeadm's file, so it must not hide a user's own copy.
	kubeadm := []string{"/etc/kubernetes/admin.conf"}
	var kubectl []string
	if home != "" {
		kubectl = []string{filepath.Join(home, ".kube", "config")}
	}
	if namedContext {
		return slices.Concat(kubectl, node, kubeadm)
	}
	return slices.Concat(node, kubectl, kubeadm)
}

// home does not rely on $HOME alone, since systemd sets none for a service.
func home() string { return cmp.Or(os.Getenv("HOME"), accountHome()) }

// accountHome is this user's home by the password file, or "".
func accountHome() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return account.HomeDir
}

// FoundByAService reports whether a service of this user, which has none of a shell's
// environment, would come upon that source by itself.
func FoundByAService(source string) bool {
	return source == inCluster || slices.Contains(usualPlaces(accountHome(), false), source)
}

// fingerprintOfList takes paths as in $KUBECONFIG.
func fingerprintOfList(list string) (fingerprint string) {
	for _, path := range filepath.SplitList(list) {
		one, _ := fingerprintOf(path) // kubectl too skips files that are missing
		fingerprint += one
	}
	return fingerprint
}

func fingerprintOf(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("kubeconfig: %w", err)
	}
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("kubeconfig: %s is not a file", path)
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size()), nil
}
