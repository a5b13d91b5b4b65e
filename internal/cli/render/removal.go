package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/plan/removal"
)

// Instruction is a step for an operator, with the commands to copy.
type Instruction struct {
	Text     string
	Commands []string
}

// Removal puts a step into words. kubectl makes a command line, for the operator's site, of its arguments.
func Removal(step removal.Step, kubectl func(arguments string) string) Instruction {
	node := strings.Join(step.Nodes, ", ")
	switch step.Action {
	case removal.JoinServer:
		return Instruction{Text: fmt.Sprintf("The cluster would end with %s. Join another server, and wait until it is Ready.", node)}
	case removal.BringBack:
		return Instruction{Text: fmt.Sprintf("Too few members of %s are up for %s to leave. Bring back %s, or first remove what is gone for good.",
			step.Group, node, strings.Join(step.Others, ", "))}
	case removal.Redirect:
		return Instruction{Text: fmt.Sprintf("If your kubeconfig, a load balancer or another node names %s as its server, point it at one that stays.", node)}
	case removal.LeaveGroup:
		return Instruction{Text: fmt.Sprintf("While %s still runs, take it out of %s, by that software's own means.", node, step.Group)}
	case removal.PreventRestart:
		return preventRestart(node, step.Program)
	case removal.AskForRemoval:
		prefix := "etcd." + cmp.Or(step.Program, "k3s") + ".cattle.io/"
		return Instruction{
			Text: fmt.Sprintf("While %s still runs, have its etcd member removed. Go on only if the wait succeeds.", node),
			Commands: []string{
				kubectl("annotate node " + node + " --overwrite " + prefix + "remove=true"),
				kubectl("wait node " + node + " --timeout=5m --for=jsonpath='{.metadata.annotations." + strings.ReplaceAll(prefix, ".", `\.`) + "removed-node-name}'"),
			},
		}
	case removal.RemoveMember:
		server := "SERVER"
		if len(step.Others) > 0 {
			server = step.Others[0]
		}
		const pki = "/etc/kubernetes/pki/etcd/"
		etcdctl := kubectl("-n kube-system exec etcd-"+server) + " -- etcdctl --cacert " + pki + "ca.crt --cert " + pki + "peer.crt --key " + pki + "peer.key"
		return Instruction{
			Text:     fmt.Sprintf("While %s still runs, remove its etcd member, if it has one. Go on only once the list no longer has it. With kubeadm, ID is the first column:", node),
			Commands: []string{etcdctl + " member list", etcdctl + " member remove ID"},
		}
	case removal.Stop:
		return Instruction{Text: fmt.Sprintf("Stop Kubernetes on %s for good, or its next start registers the Node again. With kubeadm, run kubeadm reset there.", node)}
	}
	return Instruction{Text: "Delete the Node:", Commands: []string{kubectl("delete node " + strings.Join(step.Nodes, " "))}}
}

func preventRestart(node, program string) Instruction {
	unit := "k3s"
	if program == "rke2" {
		unit = "rke2-server"
	}
	text := fmt.Sprintf("On %s, leave %s running, but keep it from starting again, since it could then rejoin etcd.", node, unit)
	if program == "" {
		text += " With RKE2, write rke2-server for k3s here, and rke2 in the next step."
	}
	folder := "/etc/systemd/system/" + unit + ".service.d"
	return Instruction{Text: text, Commands: []string{
		"mkdir -p " + folder + ` && printf '[Service]\nRestart=no\n' >` + folder + "/retired.conf",
		"systemctl daemon-reload && systemctl disable " + unit,
	}}
}
